package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/cli"
)

func newUndoCommand() *cobra.Command {
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "undo [STEP] [-- PATH...]",
		Short: "Take back a step's changes",
		Long: `Take back one step: by default, the last command that changed something and was
not undone. It shows what it would do, and asks. A file that has changed since is
left as it is. The undo is a step too, so it can be taken back in turn.`,
		Example: "  gatekeeper undo\n  gatekeeper undo 12 -- plans\n  gatekeeper undo --to 9 --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			to, _ := cmd.Flags().GetString("to")
			query, err := cli.ReadSteps(view.Undo, args, cmd.ArgsLenAtDash(), to, cmd.Flags().Changed("to"))
			if err != nil {
				return err
			}
			query.DryRun = dryRun
			return cli.History(callerEnv(cmd), query, yes)
		},
	}
	cmd.Flags().String("to", "", "take back `STEP` and all later steps, but not changes made outside gatekeeper")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list all that would be done, and do nothing")
	return cmd
}
