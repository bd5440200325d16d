package wardens

import "github.com/gatekeeper/gatekeeper/internal/sandbox/linux/warden"

// In one of the sandbox's helper processes, this does not return.
func init() { warden.Main() }
