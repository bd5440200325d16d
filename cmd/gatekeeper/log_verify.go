package main

import "github.com/spf13/cobra"

func newLogVerifyCommand() *cobra.Command {
	var query logQuery
	var head string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was edited, added or removed",
		Long: `Checks the audit log's hash chain, and prints its head. Exits 1 if it is broken.

Whoever can write the log's folder can also forge a whole new chain. To show
that too, keep the head somewhere else, and pass it to --head later.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := query.open(cmd)
			if err != nil {
				return err
			}
			result, err := log.Verify(head)
			if err != nil {
				return err
			}
			if err := query.print(cmd.OutOrStdout(), result); err != nil || result.OK {
				return err
			}
			return exitStatus(1)
		},
	}
	cmd.Flags().BoolVar(&query.json, "json", false, "print JSON")
	cmd.Flags().StringVar(&head, "head", "", "demand that the chain holds this earlier `HEAD`")
	return cmd
}
