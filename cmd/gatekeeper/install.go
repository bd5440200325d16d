package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
)

func newInstallCommand() *cobra.Command {
	cmd := newSetupCommand(install.Job{})
	cmd.Use = "install [AGENT...]"
	cmd.Short = "Put gatekeeper's hook into an agent's settings"
	cmd.Long = `Put gatekeeper's hook into an agent's settings, and keep all else in them.
With no name, install for every agent that is present on this machine.

Agents: ` + strings.Join(install.Names(), ", ") + "."
	cmd.Flags().String("program", "", "have the hook call `NAME`, not this binary's path (for settings that a team shares)")
	return cmd
}

// newSetupCommand makes what install and uninstall have in common.
func newSetupCommand(job install.Job) *cobra.Command {
	cmd := &cobra.Command{
		ValidArgs: install.Names(),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			job.Names = names
			if job.Site, err = currentSite(cmd); err != nil {
				return err
			}
			return job.Run(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar((*bool)(&job.Scope), "project", false, "change this project's settings, not the user's")
	cmd.Flags().BoolVar(&job.DryRun, "dry-run", false, "show the changes, and make none")
	return cmd
}

func currentSite(cmd *cobra.Command) (install.Site, error) {
	dir, err := os.Getwd()
	if err != nil {
		return install.Site{}, err
	}
	program, _ := cmd.Flags().GetString("program")
	return install.NewSite(callerEnv(cmd), dir, program)
}
