package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/policytools/policyadvice"
	"github.com/gatekeeper/gatekeeper/internal/policytools/replay"
	"github.com/gatekeeper/gatekeeper/policies"
)

func newPolicyImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Turn an agent's permission rules into a policy",
		Long: `Print a policy made from agents' permission files: those named, or else the
user's and this project's. What was narrowed or left out is listed on stderr.`,
		RunE: withSources(func(cmd *cobra.Command, here policies.Sources, files []string) error {
			return policyadvice.Import(cmd.OutOrStdout(), cmd.ErrOrStderr(), here, files)
		}),
	}
}

func newPolicySuggestCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Propose the few narrow rules that would have saved the most prompts",
		Args:  cobra.NoArgs,
		RunE: withSources(func(cmd *cobra.Command, here policies.Sources, _ []string) error {
			history, err := replay.ReadHistory(here.Env, limit)
			if err != nil {
				return err
			}
			return policyadvice.Suggest(cmd.OutOrStdout(), here.Env, history)
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", replayedRecords, "read the newest `N` records; 0 for all")
	return cmd
}
