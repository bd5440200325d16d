package main

import (
	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/cli"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/rpc/daemon"
)

func newServeCommand() *cobra.Command {
	config := daemon.Config{Version: version(), Hook: answerHook}
	var onDemand bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground, with its log on standard error as JSON Lines.

This is for a service manager: hook and run start a daemon when they need one.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Env = client.PinPaths(callerEnv(cmd), "")
			return cli.Serve(config, onDemand)
		},
	}
	cmd.Flags().DurationVar(&config.Idle, "idle", 0, "leave after `DURATION` with no caller, command or job (default: stay)")
	cmd.Flags().BoolVar(&onDemand, "on-demand", false, "a client has started this daemon")
	cmd.Flags().Lookup("on-demand").Hidden = true
	return cmd
}
