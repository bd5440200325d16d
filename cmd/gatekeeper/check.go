package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/cli"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/gate/report"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

func newCheckCommand() *cobra.Command {
	var request gate.Request
	var asJSON, batch bool
	cmd := &cobra.Command{
		Use:   "check [flags] -- 'COMMAND'",
		Short: "Explain the decision on a command, and run nothing",
		Long: `Explain the decision on a command. Nothing is run, recorded or changed.

The exit status is 0 for allow, 1 for deny, 3 for ask and 2 for an error.

With --batch, each line of standard input is {"command":...,"cwd":...} and gets
one line of JSON. A bad line is denied, with an "error"; the exit status is then
2, and otherwise 0.`,
		Example: "  gatekeeper check -- 'git push --force'",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			here, _ := os.Getwd()
			request.Env, request.Dir = callerEnv(cmd), cli.Within(here, request.Dir)
			if batch {
				return checkBatch(request, args)
			}
			if request.Command, err = client.CommandText(args); err != nil {
				return err
			}
			return checkOne(cmd, request, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&asJSON, "json", false, "print the decision as JSON")
	flags.BoolVar(&batch, "batch", false, "judge the JSON Lines on standard input")
	flags.StringVar(&request.Dir, "cwd", "", "judge the command as if it were given in `DIR`")
	flags.StringVar(&request.Workspace, "workspace", "", "find the workspace from the absolute `DIR`, not from the command's directory")
	flags.BoolVar(&request.Uncontained, "uncontained", false, "judge the command as if it were to run with no sandbox")
	return cmd
}

func checkOne(cmd *cobra.Command, request gate.Request, asJSON bool) error {
	ruling, err := gate.New(gate.Options{}).Check(cmd.Context(), request)
	if asJSON {
		err = errors.Join(err, cli.WriteDecision(os.Stdout, ruling, err))
	}
	if err != nil {
		return err
	}
	if !asJSON {
		style := report.Style{Colour: report.Colours(os.Stdout, request.Env), Mask: ruling.Mask}
		fmt.Print(style.Explain(request.Command, ruling.Decision))
		for _, warning := range ruling.Policy.Warnings() {
			fmt.Fprintln(os.Stderr, "gatekeeper:", ruling.Printable(warning))
		}
	}
	return [...]exitStatus{effect.Allow: 0, effect.Deny: 1, effect.Ask: 3}[ruling.Verdict]
}

func checkBatch(request gate.Request, args []string) error {
	if len(args) > 0 {
		return errors.New("--batch reads its commands from standard input")
	}
	failed, err := cli.Batch(gate.New(gate.Options{}), request, os.Stdin, os.Stdout)
	if err == nil && failed > 0 {
		return fmt.Errorf(`%d of the lines could not be judged: each one's decision has an "error"`, failed)
	}
	return err
}
