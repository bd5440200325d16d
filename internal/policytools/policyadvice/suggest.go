package policyadvice

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/policyedit"
	"github.com/gatekeeper/gatekeeper/internal/policytools/replay"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/policies"
	"github.com/gatekeeper/gatekeeper/redact"
)

const (
	maxSuggestions = 5
	// maxCandidates bounds the rules that are tried, since each means loading the policy anew.
	maxCandidates = 40
	// leastSaved keeps what happened once from becoming a rule.
	leastSaved = 2
)

// A prompt is a logged command that needed an approval, and still would.
type prompt = replay.Command

// A candidate is the rules that together would allow some prompts.
type candidate struct {
	drafts  []policyedit.Draft
	prompts []*prompt
}

// Suggest writes the few rules that would have saved the most prompts and refusals, as tables for a policy.
func Suggest(out io.Writer, env []string, history replay.History) error {
	dirs, err := locations.For(env)
	if err != nil {
		return err
	}
	current, err := filecache.Read(dirs.UserPolicy, 1<<20)
	if err != nil && (!filecache.Missing(err) || dirs.UserPolicyNamed) {
		return err
	}
	sources := policies.Sources{Env: env, UserText: policyedit.Append(current, "")}
	candidates, total, err := propose(sources, history)
	if err != nil {
		return err
	}
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return !c.holdsUp(sources) })
	chosen, cured := choose(candidates), cures(sources, history)
	if len(chosen)+len(cured) == 0 {
		fmt.Fprintf(out, "# No narrow rule would have saved more than one prompt. Logged prompts that would still ask: %d.\n", total)
		return nil
	}
	fmt.Fprintf(out, "# Add the rules that you want to %s.\n", dirs.UserPolicy)
	for _, c := range chosen {
		approved := 0
		for _, p := range c.prompts {
			approved += p.Approved
		}
		fmt.Fprintf(out, "\n# Would have saved %d of %d prompts (approved: %d), such as: %.80s\n%s",
			c.saved(), total, approved, redact.Escape(c.prompts[0].Text), c.tables())
	}
	for _, c := range cured {
		fmt.Fprintf(out, "\n%s", c)
	}
	return nil
}

// propose returns the likeliest candidates, and the number of prompts.
func propose(sources policies.Sources, history replay.History) (candidates []*candidate, total int, err error) {
	trials := replay.Trials{Sources: sources}
	byText := map[string]*candidate{}
	for _, c := range history.Commands {
		if c.Asked == 0 {
			continue
		}
		trial, err := trials.In(c.Workspace)
		if err != nil {
			return nil, 0, err
		}
		ruling, err := trial.Check(gate.Request{Dir: c.Dir, Command: c.Text})
		if err != nil || ruling.Verdict != effect.Ask {
			continue
		}
		total += c.Asked
		drafts, unfit := policyedit.Drafts(ruling)
		// Leaving the sandbox is for a person to decide on, however often it was asked for.
		if unfit != nil || ruling.Grant.Unconfined || redact.HasPlaceholder(fmt.Sprint(drafts)) {
			continue
		}
		for _, variant := range slices.CompactFunc([][]policyedit.Draft{drafts, families(drafts)}, slices.Equal) {
			key := (&candidate{drafts: variant}).tables()
			byText[key] = cmp.Or(byText[key], &candidate{drafts: variant})
			byText[key].prompts = append(byText[key].prompts, c)
		}
	}
	candidates = slices.SortedFunc(maps.Values(byText), better)
	return candidates[:min(len(candidates), maxCandidates)], total, nil
}

// families widens a last operand such as feature/login to feature/*.
func families(drafts []policyedit.Draft) []policyedit.Draft {
	drafts = slices.Clone(drafts)
	for i, draft := range drafts {
		space := strings.LastIndexByte(draft.Match, ' ')
		family, rest, found := strings.Cut(draft.Match[space+1:], "/")
		if space > 0 && found && family != "" && !strings.ContainsAny(family, `.~-$`) && !strings.ContainsAny(family+rest, `:'"`) {
			drafts[i].Match = draft.Match[:space+1] + family + "/*"
		}
	}
	return drafts
}

// better puts first what saves more, and of equals the narrower.
func better(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.saved(), a.saved()), cmp.Compare(strings.Count(a.tables(), "*"), strings.Count(b.tables(), "*")), cmp.Compare(a.tables(), b.tables()))
}

func (c *candidate) saved() (prompts int) {
	for _, p := range c.prompts {
		prompts += p.Asked
	}
	return prompts
}

func (c *candidate) tables() string {
	tables := make([]string, len(c.drafts))
	for i, draft := range c.drafts {
		tables[i] = draft.TOML()
	}
	return strings.Join(tables, "\n")
}

// holdsUp keeps the prompts that the rules really allow, and reports whether they are safe to propose.
func (c *candidate) holdsUp(sources policies.Sources) bool {
	if c.saved() < leastSaved {
		return false
	}
	// Rules that only one project has needed stay with that project.
	sources.Workspace = c.prompts[0].Workspace
	if !slices.ContainsFunc(c.prompts, func(p *prompt) bool { return p.Workspace != sources.Workspace }) {
		for i := range c.drafts {
			c.drafts[i].Project = sources.Workspace
		}
	}
	sources.UserText = policyedit.Append(sources.UserText, c.tables())
	trials := replay.Trials{Sources: sources}
	c.prompts = slices.DeleteFunc(c.prompts, func(p *prompt) bool {
		trial, err := trials.In(p.Workspace)
		if err != nil {
			return true
		}
		_, decision := trial.Command(p.Dir, p.Text)
		return decision.Verdict != effect.Allow
	})
	return ratedHigh(sources, policyedit.Append(nil, c.tables())) == ""
}

// choose takes the best candidate again and again, counting no prompt twice.
func choose(candidates []*candidate) (chosen []*candidate) {
	for len(candidates) > 0 && len(chosen) < maxSuggestions {
		slices.SortFunc(candidates, better)
		best := candidates[0]
		if best.saved() < leastSaved {
			break
		}
		chosen, candidates = append(chosen, best), candidates[1:]
		for _, c := range candidates {
			c.prompts = slices.DeleteFunc(c.prompts, func(p *prompt) bool { return slices.Contains(best.prompts, p) })
		}
	}
	return chosen
}
