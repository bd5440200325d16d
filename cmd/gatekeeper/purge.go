package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/cli"
)

func newPurgeCommand() *cobra.Command {
	var all, yes bool
	cmd := &cobra.Command{
		Use:   "purge",
		Short: "Delete this workspace's checkpoints",
		Long: `Delete this workspace's history and all the content that it holds, secret files
included. No step can be undone afterwards. The workspace itself is not touched.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cli.Purge(callerEnv(cmd), all, yes) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "delete the checkpoints of every workspace")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	return cmd
}
