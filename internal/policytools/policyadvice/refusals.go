package policyadvice

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/policyedit"
	"github.com/gatekeeper/gatekeeper/internal/policytools/replay"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/policies"
	"github.com/gatekeeper/gatekeeper/redact"
)

// A cure is a grant that would have kept the sandbox from refusing a command.
type cure struct {
	allowance.Allowance
	command *replay.Command
	replay.Refused
}

// cures returns the grants for the commonest refusals in the log that would still happen.
func cures(sources policies.Sources, history replay.History) (found []*cure) {
	trials, all := replay.Trials{Sources: sources}, map[allowance.Allowance]*cure{}
	for _, c := range history.Commands {
		for refusal, count := range c.Refusals {
			trial, err := trials.In(c.Workspace)
			if err != nil || c.Workspace == "" || redact.HasPlaceholder(refusal) {
				continue
			}
			if a, ok := grantFor(refusal, trial); ok && !gets(trial, c, a) {
				a.Project = c.Workspace
				all[a] = cmp.Or(all[a], &cure{Allowance: a, command: c})
				all[a].Times, all[a].Failed = all[a].Times+count.Times, all[a].Failed+count.Failed
			}
		}
	}
	commonest := slices.SortedFunc(maps.Values(all), func(a, b *cure) int {
		return cmp.Or(b.Failed-a.Failed, b.Times-a.Times, strings.Compare(a.TOML(), b.TOML()))
	})
	for _, c := range commonest[:min(len(commonest), maxCandidates)] {
		if len(found) < maxSuggestions && (c.Failed > 0 || c.Times >= leastSaved) && c.holdsUp(sources) {
			found = append(found, c)
		}
	}
	return found
}

// grantFor reads a refusal as the log has it.
func grantFor(refusal string, trial *gate.Trial) (allowance.Allowance, bool) {
	verb, target, _ := strings.Cut(refusal, " ")
	if port, isPort := strings.CutPrefix(target, "this machine's port "); isPort {
		return allowance.Allowance{Kind: allowance.Port, Value: port}, true
	}
	if verb == "reaching" {
		// No grant opens a socket, or helps a program that goes round the proxy to an address.
		_, notAddress := netip.ParseAddrPort(target)
		usable := notAddress != nil && !strings.Contains(target, "/") && gate.ConnectTo(target).Zone == effect.Internet
		return allowance.Allowance{Kind: allowance.Host, Value: target}, usable
	}
	kind, known := map[string]effect.Kind{"reading": effect.Read, "writing": effect.Write}[verb]
	if !known {
		return allowance.Allowance{}, false
	}
	// Making or replacing a file takes its folder.
	if info, err := os.Stat(target); kind == effect.Write && (err != nil || !info.IsDir()) {
		if dir := filepath.Dir(target); !allowance.IsBroad(dir, trial.Paths.Home(), trial.Paths.Workspace()) {
			target = dir
		} else if err != nil {
			return allowance.Allowance{}, false
		}
	}
	_, missing := os.Stat(target)
	usable := missing == nil && trial.Paths.Classify(kind, target, false) == effect.Outside
	return allowance.Allowance{Kind: allowance.Kind(kind), Value: target}, usable
}

// gets reports whether a command's sandbox has what an allowance names.
func gets(trial *gate.Trial, c *replay.Command, a allowance.Allowance) bool {
	_, decision := trial.Command(c.Dir, c.Text)
	switch grant := decision.Grant; a.Kind {
	case allowance.Host:
		return slices.Contains(grant.Hosts, a.Value)
	case allowance.Port:
		port, _ := strconv.Atoi(a.Value)
		return slices.Contains(grant.Ports, port)
	case allowance.Read:
		return decision.Verdict != effect.Deny && beneath.Any(a.Value, slices.Concat(trial.Policy.Paths.Read, grant.Write))
	default:
		return beneath.Any(a.Value, grant.Write)
	}
}

func (c *cure) holdsUp(sources policies.Sources) bool {
	sources.Workspace, sources.UserText = c.Project, policyedit.Append(sources.UserText, c.TOML())
	trial, err := gate.NewTrial(gate.Scenario{Sources: sources})
	return err == nil && gets(trial, c.command, c.Allowance) && ratedHigh(sources, policyedit.Append(nil, c.TOML())) == ""
}

func (c *cure) String() string {
	return fmt.Sprintf("# The sandbox refused this in %d runs (failed: %d), such as: %.80s\n%s",
		c.Times, c.Failed, redact.Escape(c.command.Text), c.TOML())
}
