package main

import "github.com/spf13/cobra"

func newLogStatsCommand() *cobra.Command {
	var query logQuery
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Sum up the audit log: verdicts, programs, prompts, failures and durations",
		Example: "  gatekeeper log stats --since 7d --agent codex",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := query.open(cmd)
			if err != nil {
				return err
			}
			stats, err := log.Stats(query.Filter)
			if err != nil {
				return err
			}
			return query.print(cmd.OutOrStdout(), stats)
		},
	}
	query.addFlags(cmd)
	return cmd
}
