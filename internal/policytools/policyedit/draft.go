// Package policyedit starts a policy file, trusts a project's, and writes rules into the user's.
package policyedit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/redact"
)

// A short rule has at most this many operands, each at most this long.
const (
	maxOperands = 3
	maxWord     = 100
)

// A Draft is an allow rule that is yet to be saved: for the command Match, or
// else for one effect on Target.
type Draft struct {
	Match string

	Kind   effect.Kind
	Zone   effect.Zone
	Target string

	// Answer, if it has a Kind, stands in for all the above.
	Answer allowance.Allowance

	// Project, if set, is the only workspace that the rule holds for.
	Project string
}

// TOML writes the rule as a table that can follow any policy.
func (d Draft) TOML() string {
	if d.Answer.Kind != "" {
		d.Answer.Project = d.Project
		return d.Answer.TOML()
	}
	text := "[[rule]]\nmatch    = " + tomldoc.Quote(d.Match) + "\n"
	if d.Match == "" {
		kinds := []string{string(d.Kind)}
		if d.Kind == effect.Read {
			kinds = append(kinds, string(effect.List))
		}
		text = fmt.Sprintf("[[effect]]\nkind     = %s\nzone     = %q\ntarget   = %s\n", tomldoc.QuoteAll(kinds), d.Zone, tomldoc.Quote(d.Target))
	}
	if d.Project != "" {
		text += "projects = " + tomldoc.QuoteAll([]string{d.Project}) + "\n"
	}
	return text + "verdict  = \"allow\"\n"
}

// Drafts proposes a short rule for each reason of an ask or, where no rule would do, what "always" would save.
func Drafts(ruling *gate.Ruling) (drafts []Draft, err error) {
	for _, reason := range ruling.Unredacted().Reasons {
		draft, err := draftFor(ruling.Line, reason)
		if err != nil || reason.Effect == effect.ProjectCode || reason.Effect == effect.UnknownWord {
			return answerDrafts(ruling)
		}
		if !slices.Contains(drafts, draft) {
			drafts = append(drafts, draft)
		}
	}
	return drafts, nil
}

func answerDrafts(ruling *gate.Ruling) (drafts []Draft, err error) {
	always := ruling.Always()
	isWide := func(answer allowance.Answer) bool { return answer.Wide != "" }
	if always.Refusal != "" || len(always.Again) > 0 || slices.ContainsFunc(always.Saves, isWide) {
		return nil, errors.New("no narrow rule can stand for this")
	}
	for _, answer := range always.Saves {
		answer.Project = ""
		drafts = append(drafts, Draft{Answer: answer.Allowance})
	}
	return drafts, nil
}

func draftFor(line effect.Line, reason effect.Reason) (Draft, error) {
	if reason.Verdict != effect.Ask {
		return Draft{}, errors.New("that is denied")
	}
	switch reason.Effect {
	case effect.List, effect.Read, effect.Write, effect.Delete, effect.Connect:
		return effectDraft(line, reason)
	}
	i := slices.IndexFunc(line.Commands, func(c *effect.Command) bool { return c.Text == reason.Command })
	if i < 0 || len(line.Commands[i].Name) == 0 {
		return Draft{}, errors.New("no one command is the cause")
	}
	match, err := shortMatch(line.Commands[i])
	if err != nil {
		return Draft{}, err
	}
	redactor, err := redact.New(redact.Options{})
	if err == nil && redactor.String(match) != match {
		err = errors.New("the rule would hold a secret")
	}
	return Draft{Match: match}, err
}

func effectDraft(line effect.Line, reason effect.Reason) (Draft, error) {
	i := slices.IndexFunc(line.Effects, func(e effect.Effect) bool { return e.Kind == reason.Effect && e.Target == reason.Target })
	if i < 0 || reason.Target == "" || strings.Contains(reason.Target, "*") {
		return Draft{}, errors.New("the command doesn't name one path or host")
	}
	draft := Draft{Kind: reason.Effect, Zone: line.Effects[i].Zone, Target: reason.Target}
	if draft.Zone == effect.Protected {
		return Draft{}, errors.New("each such change needs a look of its own")
	}
	if draft.Kind == effect.List {
		draft.Kind = effect.Read
	}
	return draft, nil
}

// shortMatch keeps the words that say what a command does, and drops messages and other free text.
func shortMatch(c *effect.Command) (string, error) {
	if c.Code != "" {
		return "", errors.New("a rule would allow any inline program")
	}
	words := make([]string, 0, len(c.Name))
	for _, word := range c.Name {
		words = append(words, shellword.Quote(word))
	}
	if c.Undescribed {
		if len(c.Operands) > 0 && isPlain(c.Operands[0]) {
			return strings.Join(append(words, shellword.Quote(c.Operands[0].Text), "*"), " "), nil
		}
		return strings.Join(words, " "), nil
	}
	for _, flag := range c.Flags {
		if flag.Raises {
			words = append(words, spell(flag))
		}
	}
	if len(c.Operands) > maxOperands || slices.ContainsFunc(c.Operands, func(a effect.Argument) bool { return !isPlain(a) }) {
		return "", errors.New("its operands are too many or too long for a short rule, or unknown")
	}
	for _, operand := range c.Operands {
		words = append(words, shellword.Quote(operand.Text))
	}
	return strings.Join(words, " "), nil
}

func spell(flag effect.Flag) string {
	name := slices.MaxFunc(flag.Names, func(a, b string) int { return len(a) - len(b) })
	if flag.Value == nil {
		return name
	}
	value := "*"
	if isPlain(*flag.Value) && shellword.Quote(flag.Value.Text) == flag.Value.Text {
		value = flag.Value.Text
	}
	if strings.HasPrefix(name, "--") {
		return name + "=" + value
	}
	return name + " " + value
}

func isPlain(a effect.Argument) bool {
	return !a.Unknown && a.Text != "" && a.Text[0] != '-' && len(a.Text) <= maxWord && !strings.ContainsAny(a.Text, "* \t\n")
}
