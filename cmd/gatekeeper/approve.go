package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/gate/approvals"
	"github.com/gatekeeper/gatekeeper/internal/gate/report"
	"github.com/gatekeeper/gatekeeper/internal/policytools/policyedit"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/redact"
)

func newApproveCommand() *cobra.Command {
	var span time.Duration
	var always, reject, asJSON bool
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "List the calls that wait for an approval, or approve one",
		Long: `With no ID, list the calls that wait for an approval. With one, let that call
through the next time that the agent makes it: once, --for a while, or --always.

An approval covers the same text in the same directory, and only while it does
no more than was listed. Run this yourself: an agent can't.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env := callerEnv(cmd)
			g := gate.New(gate.Options{})
			defer g.Close()
			switch {
			case span <= 0 && cmd.Flags().Changed("for"):
				return errors.New("--for needs a length of time, such as 1h")
			case len(args) == 0 && (span > 0 || always || reject):
				return errors.New("name the ID of a call: `gatekeeper approve` lists them")
			case len(args) == 0:
				return listWaiting(env, asJSON)
			case reject:
				return sayUnless(g.Reject(env, args[0]), "rejected")
			case always:
				rules, file, err := policyedit.ApproveAlways(cmd.Context(), g, env, args[0])
				for _, rule := range rules {
					fmt.Printf("saved in %s: %s\n", file, redact.Escape(rule.String()))
				}
				return err
			}
			request, err := g.Approve(env, args[0], span)
			if span > 0 {
				return sayUnless(err, describeRequest(request)+"approved for "+span.String())
			}
			return sayUnless(err, describeRequest(request)+"approved once")
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&span, "for", 0, "approve the same call for `DURATION`, such as 1h")
	flags.BoolVar(&always, "always", false, "save a short rule in your policy that allows the call and its like")
	flags.BoolVar(&reject, "reject", false, "take the call off the list")
	flags.BoolVar(&asJSON, "json", false, "print the list as JSON")
	cmd.MarkFlagsMutuallyExclusive("for", "always", "reject", "json")
	return cmd
}

func listWaiting(env []string, asJSON bool) error {
	dirs, err := locations.For(env)
	if err != nil {
		return err
	}
	requests, err := approvals.In(dirs.State).Waiting()
	switch {
	case err != nil:
		return err
	case asJSON:
		return json.NewEncoder(os.Stdout).Encode(append([]approvals.Request{}, requests...))
	case len(requests) == 0:
		fmt.Println("nothing is waiting")
	}
	for _, request := range requests {
		fmt.Println(describeRequest(request))
	}
	return nil
}

func describeRequest(request approvals.Request) string {
	who := "asked"
	if request.Agent != "" {
		who = request.Agent + " asked"
	}
	text := fmt.Sprintf("%s  %s\n  %s %v ago, in %s\n", request.ID, redact.Escape(request.Summary),
		who, time.Since(request.Time).Round(time.Second), request.Dir)
	for _, reason := range request.Decision.Reasons {
		text += "  why: " + reason.Message + "\n"
	}
	return text + "  it gets: " + report.Grant(request.Decision.Grant) + "\n"
}
