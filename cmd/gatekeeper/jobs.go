package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/cli"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/redact"
)

func newJobsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List the processes that outlived their command",
		Args:  cobra.NoArgs,
		RunE: withDirs(func(dirs locations.Dirs, _ []string) error {
			jobs, err := cli.Jobs(dirs)
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(os.Stdout).Encode(jobs)
			}
			return printJobs(jobs)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use:   "kill JOB...",
		Short: "End jobs, with all their processes",
		Args:  cobra.MinimumNArgs(1),
		RunE: withDirs(func(dirs locations.Dirs, names []string) (err error) {
			for _, name := range names {
				err = errors.Join(err, cli.KillJob(dirs, name))
			}
			return err
		}),
	})
	return cmd
}

func printJobs(jobs []cli.Job) error {
	if len(jobs) == 0 {
		fmt.Println("no jobs are running")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tAGE\tPORTS\tWORKSPACE\tOUTPUT\tCOMMAND")
	for _, job := range jobs {
		fmt.Fprintf(table, "%s\t%v\t%s\t%s\t%s\t%s\n", job.Name, time.Since(job.Started).Round(time.Second),
			strings.Trim(fmt.Sprint(job.Ports), "[]"), redact.Escape(job.Workspace), job.Log, job.Label)
	}
	return table.Flush()
}
