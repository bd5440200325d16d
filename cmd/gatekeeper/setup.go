package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/setup"
	"github.com/gatekeeper/gatekeeper/policies"
)

func newProjectSetupCommand() *cobra.Command {
	job := setup.Job{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Find what this project needs in order to run, and allow it",
		Long: `Read this project's dotenv files, compose files and manifests, and what the log
says was refused. Propose the ports, local secrets, variables, sibling folders
and registries that it needs, each with its source. One confirmation saves them
in your policy, for this project.

Run this yourself: an agent can't.`,
		Args: cobra.NoArgs,
		RunE: withSources(func(_ *cobra.Command, here policies.Sources, _ []string) error {
			g := gate.New(gate.Options{})
			defer g.Close()
			job.Here = here
			return job.Run(g)
		}),
	}
	cmd.Flags().BoolVarP(&job.Yes, "yes", "y", false, "save what is proposed without asking")
	cmd.Flags().BoolVar(&job.DryRun, "dry-run", false, "show what is proposed, and save nothing")
	return cmd
}
