package early

import "github.com/gatekeeper/gatekeeper/internal/sandbox/warden"

// startAsHelper does not return in one of the sandbox's helper processes.
func startAsHelper() { warden.Main() }
