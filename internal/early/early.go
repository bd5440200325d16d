// Package early lets a daemon answer hook and run before the rest of the binary
// is initialised, which would take longer than all their work.
//
// Go initialises a package as soon as its imports are, in the order of import
// paths. This one imports little, so its turn comes before that of the secret
// rules, SQLite and net/http. A test holds it there. Only main may import it.
package early

import (
	"errors"
	"os"

	"github.com/gatekeeper/gatekeeper/internal/client"
)

// Unanswered is what a hook has read, if no daemon answered it.
var Unanswered *client.HookCall

// Unserved is set if no daemon would take a run, so that none is waited for again.
var Unserved bool

func init() {
	startAsHelper()
	if len(os.Args) < 3 {
		return
	}
	switch args := os.Args[2:]; os.Args[1] {
	case "hook":
		hook(args)
	case "run":
		run(args)
	}
}

func hook(args []string) {
	if len(args[0]) == 0 || args[0][0] == '-' {
		return
	}
	call := client.ReadHook(args)
	if answer, err := (client.Daemon{Env: call.Env}).Hook(call); err == nil {
		os.Exit(answer.Print())
	}
	Unanswered = &call
}

// run leaves mistakes in the flags, and all that involves a terminal, to main.
func run(args []string) {
	options, err := client.ParseRun(args)
	if err != nil || client.IsTerminal(0) || client.IsTerminal(1) || options.ClaimDescriptor() != nil {
		return
	}
	params := options.Params()
	result, err := client.Daemon{Env: params.Env}.Run(params, client.OwnStreams())
	if Unserved = errors.Is(err, client.ErrUnavailable); !Unserved {
		os.Exit(options.Conclude(result, err))
	}
}
