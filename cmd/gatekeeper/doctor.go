package main

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/cli/doctor"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what is really enforced here, and how to mend the rest",
		Long: `Examine the sandbox, the daemon, the policy and each agent's hook, and give a fix
for each fault. The exit status is 1 if something has failed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			site, err := currentSite(cmd)
			if err != nil {
				return err
			}
			dir, _ := os.Getwd()
			report, err := doctor.Examine(cmd.Context(), site, dir)
			if err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			} else {
				report.Print(cmd.OutOrStdout())
			}
			if err == nil && !report.Healthy() {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return cmd
}
