package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/internal/cli"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/policyadvice"
	"github.com/gatekeeper/gatekeeper/policies"
)

func newInstallCommand() *cobra.Command {
	cmd := newSetupCommand(install.Job{})
	cmd.Use = "install [AGENT...]"
	cmd.Short = "Put gatekeeper's hook into an agent's settings"
	cmd.Long = `Put gatekeeper's hook into an agent's settings, and keep all else in them.
With no name, install for every agent that is present on this machine.

The agent's own allow rules, extra folders and variables have no effect on what
gatekeeper stops, so install offers to carry them over to your policy.

Agents: ` + strings.Join(install.Names(), ", ") + "."
	cmd.Flags().String("program", "", "have the hook call `NAME`, not this binary's path (for settings that a team shares)")
	cmd.Flags().BoolP("yes", "y", false, "carry over the agent's rules without asking")
	cmd.PostRunE = withSources(carryOver)
	return cmd
}

func carryOver(cmd *cobra.Command, here policies.Sources, names []string) error {
	var agents []string
	for _, name := range names {
		if agent, err := install.Find(name); err == nil {
			agents = append(agents, agent.Name)
		}
	}
	for _, agent := range install.Agents() {
		if len(names) == 0 && agent.Present(install.Site{Env: here.Env, Workspace: here.Workspace}) {
			agents = append(agents, agent.Name)
		}
	}
	g := gate.New(gate.Options{})
	defer g.Close()
	return policyadvice.CarryOver(cmd.OutOrStdout(), g, here, agents, func() bool {
		yes, _ := cmd.Flags().GetBool("yes")
		if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
			return false
		}
		if yes = yes || cli.Confirm("Carry these over?"); !yes {
			fmt.Fprintln(cmd.OutOrStdout(), "nothing was carried over: `gatekeeper install --yes` does it")
		}
		return yes
	})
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
