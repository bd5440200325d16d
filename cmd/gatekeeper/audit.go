package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gatekeeper/gatekeeper/internal/policytools/policyaudit"
	"github.com/gatekeeper/gatekeeper/redact"
)

func newAuditCommand() *cobra.Command {
	var format, failOn, accepted string
	cmd := &cobra.Command{
		Use:   "audit [FILE...]",
		Short: "Show what permission files really allow",
		Long: `Audit reads gatekeeper policies, Claude Code settings, Codex rules, Gemini
policies, and OpenCode and Cursor configs. With no argument it finds the user's
and the project's. It changes and executes nothing.

The exit status is 1 if a finding reaches --fail-on, and 2 if a file can't be read.`,
		Example: `  gatekeeper audit
  gatekeeper audit --format sarif --fail-on medium .claude/settings.json`,
		RunE: func(cmd *cobra.Command, files []string) error {
			threshold, err := policyaudit.ParseThreshold(failOn)
			if err != nil {
				return fmt.Errorf("--fail-on: %w", err)
			}
			write, err := auditWriter(cmd, format)
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			report, err := policyaudit.Run(policyaudit.Request{Dir: dir, Env: callerEnv(cmd), Files: files, Accepted: accepted})
			if err != nil {
				return err
			}
			if err := write(report); err != nil {
				return err
			}
			for _, text := range report.Errors {
				cmd.PrintErrln("gatekeeper:", redact.Escape(text))
			}
			switch {
			case len(report.Errors) > 0:
				return exitStatus(exitError)
			case report.Reaches(threshold):
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "write text, json or sarif")
	cmd.Flags().StringVar(&failOn, "fail-on", "high", "exit 1 on a finding of this `SEVERITY` or above: high, medium, low or never")
	cmd.Flags().StringVar(&accepted, "accepted", "", "read accepted findings from `FILE` (default: the project's "+policyaudit.AcceptedFile+")")
	return cmd
}

func auditWriter(cmd *cobra.Command, format string) (func(*policyaudit.Report) error, error) {
	out := cmd.OutOrStdout()
	switch format {
	case "text":
		colour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(os.Stdout.Fd()))
		return func(r *policyaudit.Report) error { return r.WriteText(out, colour) }, nil
	case "json":
		return func(r *policyaudit.Report) error { return r.WriteJSON(out) }, nil
	case "sarif":
		return func(r *policyaudit.Report) error { return r.WriteSARIF(out, version()) }, nil
	}
	return nil, fmt.Errorf("--format: unknown format %q (use text, json or sarif)", format)
}
