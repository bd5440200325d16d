package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

func newLogCommand() *cobra.Command {
	var query logQuery
	var follow bool
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show the audit log",
		Long: `Shows the newest decisions and runs, oldest first. For the page before, pass the
first record's number to --before.`,
		Example: `  gatekeeper log --verdict deny --since 2h
  gatekeeper log --json --limit 0 --follow`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := query.open(cmd)
			if err != nil {
				return err
			}
			if follow {
				return log.Follow(cmd.Context(), query.Filter, func(record auditlog.Record) error {
					return query.print(cmd.OutOrStdout(), record)
				})
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			err = log.Each(query.Filter, func(record auditlog.Record) error { return query.print(out, record) })
			return errors.Join(err, out.Flush())
		},
	}
	query.addFlags(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&query.Limit, "limit", "n", 50, "show at most `N` records; 0 shows all")
	flags.Int64Var(&query.Before, "before", 0, "only records before `NUMBER`")
	flags.Int64Var(&query.After, "after", 0, "only records after `NUMBER`; the limit then keeps the oldest")
	flags.BoolVarP(&follow, "follow", "f", false, "go on to show new records as they come")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	cmd.AddCommand(newLogStatsCommand(), newLogVerifyCommand())
	return cmd
}

// A logQuery holds the flags that the log's subcommands share.
type logQuery struct {
	auditlog.Filter
	since, until string
	json         bool
}

func (q *logQuery) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&q.json, "json", false, "print JSON, an object a line")
	flags.StringVar(&q.Verdict, "verdict", "", "only this `VERDICT`: allow, ask or deny")
	flags.StringVar(&q.Agent, "agent", "", "only this `AGENT`, such as claude-code")
	flags.StringVar(&q.Tool, "tool", "", "only this `TOOL`, such as shell")
	flags.StringVar(&q.Program, "program", "", "only this `PROGRAM`, such as git")
	flags.StringVar(&q.since, "since", "", "only from this `TIME` on: an age (90m, 7d), a date, or a date and time")
	flags.StringVar(&q.until, "until", "", "only up to this `TIME`")
}

// open completes the filter, and returns the caller's log.
func (q *logQuery) open(cmd *cobra.Command) (log *auditlog.Log, err error) {
	if q.Since, err = auditlog.ParseTime(q.since, time.Now()); err != nil {
		return nil, fmt.Errorf("--since: %w", err)
	}
	if q.Until, err = auditlog.ParseTime(q.until, time.Now()); err != nil {
		return nil, fmt.Errorf("--until: %w", err)
	}
	dirs, err := locations.For(callerEnv(cmd))
	if err != nil {
		return nil, err
	}
	return auditlog.Open(dirs.State), nil
}

func (q *logQuery) print(out io.Writer, item interface{ Text() string }) error {
	if !q.json {
		_, err := io.WriteString(out, item.Text())
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(item)
}
