package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/blastradius"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/runner"
	"github.com/gatekeeper/gatekeeper/policies"
)

func newBlastRadiusCommand() *cobra.Command {
	var verify, portable bool
	cmd := &cobra.Command{
		Use:   "blast-radius",
		Short: "Say what a hijacked agent could read, write, reach and run",
		Args:  cobra.NoArgs,
		RunE: withSources(func(cmd *cobra.Command, here policies.Sources, _ []string) error {
			trial, err := gate.NewTrial(gate.Scenario{Sources: here, AssumeSandbox: true})
			switch {
			case err != nil:
				return err
			case verify:
				g := gate.New(gate.Options{})
				defer g.Close()
				held, err := blastradius.Verify(cmd.Context(), cmd.OutOrStdout(), g, here.Env, trial)
				if err == nil && !held {
					return exitStatus(1)
				}
				return err
			case portable:
				blastradius.Write(cmd.OutOrStdout(), trial, nil)
			default:
				blastradius.Write(cmd.OutOrStdout(), trial, &blastradius.Machine{Support: runner.Probe(), Layout: trial.Paths.Layout()})
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "try each enforced line on canaries in a scratch folder, and exit 1 if one fails")
	cmd.Flags().BoolVar(&portable, "portable", false, "describe both tiers, and nothing of this machine")
	cmd.MarkFlagsMutuallyExclusive("verify", "portable")
	return cmd
}
