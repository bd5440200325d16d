package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/cli"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

func newStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End the daemon, with its commands and jobs",
		Args:  cobra.NoArgs,
		RunE: withDirs(func(dirs locations.Dirs, _ []string) error {
			stopped, err := cli.Stop(dirs)
			switch {
			case err != nil:
			case stopped:
				fmt.Println("stopped")
			default:
				fmt.Println("no daemon is running")
			}
			return err
		}),
	}
}
