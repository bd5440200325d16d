package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/cli"
)

func newHistoryCommand() *cobra.Command {
	query := view.Query{Command: view.History}
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List this workspace's steps, newest first",
		Long: `List what commands, the agent's file tools and others have changed in this
workspace, and what was refused. Each step has a number for diff and undo.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if query.Limit < 0 {
				return errors.New("--limit can't be negative")
			} else if query.JSON && !cmd.Flags().Changed("limit") {
				query.Limit = 0
			}
			return cli.History(callerEnv(cmd), query, false)
		},
	}
	cmd.Flags().BoolVar(&query.JSON, "json", false, "print one JSON object a step, for all steps unless --limit is given")
	cmd.Flags().IntVarP(&query.Limit, "limit", "n", 30, "list at most `N` steps; 0 lists all")
	return cmd
}
