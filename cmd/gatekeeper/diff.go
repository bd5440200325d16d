package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/cli"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [STEP] [-- PATH...]",
		Short: "Show a step's changes",
		Long: `Show a step's changes as a unified diff, with secrets masked. Without a step,
show those of the last command that changed something.`,
		Example: "  gatekeeper diff 12\n  gatekeeper diff --since 9 -- src",
		RunE: func(cmd *cobra.Command, args []string) error {
			since, _ := cmd.Flags().GetString("since")
			query, err := cli.ReadSteps(view.Diff, args, cmd.ArgsLenAtDash(), since, cmd.Flags().Changed("since"))
			if err != nil {
				return err
			}
			return cli.History(callerEnv(cmd), query, false)
		},
	}
	cmd.Flags().String("since", "", "show the changes of `STEP` and all later steps")
	return cmd
}
