// Package early lets a daemon answer hook and run before the rest of the binary
// is initialised, which would take longer than all their work.
//
// Go initialises a package as soon as its imports are, in the order of import
// paths. Nothing that this one imports needs reflect, or strings, which sorts
// after it. So its turn comes before that of all that builds on them: the secret
// rules, SQLite, net/http and the ciphers. A test holds it there. Only main may import it.
package early

import (
	"errors"
	"os"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// Unanswered is what a hook has read, if no daemon answered it.
var Unanswered *client.HookCall

// Unserved is set if no daemon would take a run, so that none is waited for again.
var Unserved bool

func init() {
	if len(os.Args) < 3 || os.Args[1] != "hook" && os.Args[1] != "run" {
		return
	}
	switch socket := client.UsualSocket(os.Environ()); {
	case socket == "":
	case os.Args[1] == "hook":
		hook(socket, os.Args[2:])
	default:
		run(socket, os.Args[2:])
	}
}

func hook(socket string, args []string) {
	if args[0] == "" || args[0][0] == '-' {
		return
	}
	call := client.ReadHook(args)
	if answer, err := (client.Daemon{Env: call.Env, Socket: socket}).Hook(call); err == nil {
		os.Exit(answer.Print())
	}
	Unanswered = &call
}

// run leaves mistakes in the flags, --json and all that involves a terminal, to main.
func run(socket string, args []string) {
	options, err := client.ParseRun(args)
	if err != nil || options.JSON || client.IsTerminal(0) || client.IsTerminal(1) || options.ClaimDescriptor() != nil {
		return
	}
	params := options.Params()
	result, err := client.Daemon{Env: params.Env, Socket: socket}.Run(params, client.OwnStreams())
	if Unserved = errors.Is(err, client.ErrUnavailable); !Unserved {
		os.Exit(options.Conclude(result, err))
	}
}
