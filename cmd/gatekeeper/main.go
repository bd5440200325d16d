// Gatekeeper stands between a coding agent and the shell. It lets routine work
// through, stops the rest with a reason, and has the kernel hold each command
// to what was decided.
package main

import (
	"os"

	"github.com/gatekeeper/gatekeeper/internal/provision"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

func main() {
	sandbox.Main()
	provision.Main()
	os.Exit(execute(os.Args[1:]))
}
