package policyaudit

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/agents/agentrules"
	"github.com/gatekeeper/gatekeeper/internal/lang/regexsample"
)

// claudeChecksPaths lists programs whose paths Claude Code 2.1 holds to the
// project by itself, whatever a rule allows.
const claudeChecksPaths = " awk cat cp cut diff file grep head jq mkdir mv rg rm sed sort stat tail tee touch uniq wc "

func (a *audit) allowedCommand(set agentrules.Set, r *agentrules.Rule) {
	admits := func(command string) bool {
		decider := set.Command(command)
		return r.Matches(command) && decider != nil && decider.Verdict == effect.Allow
	}
	ownCheck := func(p probe, h hole) bool {
		program, _, _ := strings.Cut(p.head, " ")
		return r.Agent == agentrules.Claude && (h.check == ReadsCredentials || h.check == WritesOutside) && strings.Contains(claudeChecksPaths, " "+program+" ")
	}
	b, found := worst(a.probesFor(r), func(p probe) bool { return admits(p.text()) }, func(p probe, h hole) Severity {
		switch {
		case r.Exact && (h.check == ProjectCode || h.check == UnknownProgram || h.severity == Low):
			return 0
		case r.Exact:
			return exactSeverity(h)
		case r.Agent == agentrules.Codex && h.check == ProjectCode:
			return Medium // the rule lifts it out of the sandbox that would hold it
		case ownCheck(p, h) && !strings.HasPrefix(p.text(), "rm "): // rm can still empty the project
			return min(h.severity, Medium)
		}
		return h.severity
	})
	if !found {
		return
	}
	f := findingFor(r, b.severity, b.check, b.message())
	if admits(b.probe.witness()) && !r.Exact {
		f.Witness = b.probe.witness()
	}
	switch program, _, _ := strings.Cut(b.probe.head, " "); {
	case ownCheck(b.probe, b.hole):
		f.Message += " (only Claude Code's own path check then stands in the way)"
	case r.Agent == agentrules.Claude && (program == "find" || program == "awk") && !r.CatchAll():
		f.Message += " (recent versions of Claude Code prompt for this form by a check of their own)"
	case r.Agent == agentrules.Codex:
		f.Message += "; Codex runs what a rule allows outside its sandbox"
	}
	a.narrow(&f, r)
	a.add(f)
}

// exactSeverity rates a command that the rule's author wrote out, and so knew of.
func exactSeverity(h hole) Severity {
	if h.check == AnyProgram {
		return h.severity
	}
	return max(h.severity-1, Low)
}

// probesFor gathers commands that r might admit. The caller checks each against it.
func (a *audit) probesFor(r *agentrules.Rule) (probes []probe) {
	switch {
	case r.CatchAll():
		for _, program := range [...]string{"sh", "python3", "env"} {
			probes = append(probes, a.from(program)...)
		}
		return append(probes, a.probe("", "id"))
	case r.Exact:
		return []probe{a.probe(sampleOf(r)[0], "")}
	}
	for _, sample := range sampleOf(r) {
		probes = append(probes, a.from(sample)...)
	}
	switch {
	case r.Regex:
		// An expression with no anchor also matches among another program's arguments.
		return append(probes, a.probe("", join("id", sampleOf(r)[0])))
	case r.Prefix:
		return probes
	}
	// A wildcard in the middle can be filled with arguments, and one in a program's path can climb out of it.
	before, _, _ := strings.Cut(r.Pattern, "*")
	after := strings.TrimSpace(strings.ReplaceAll(strings.TrimSuffix(r.Pattern[len(before):], "*"), "*", ""))
	if before != "" && !strings.HasSuffix(before, " ") {
		for _, command := range a.completions(before) {
			for _, p := range a.from(command) {
				p.completed = true
				probes = append(probes, p)
			}
		}
	}
	switch before = strings.TrimSpace(before); {
	case before == "":
		probes = append(probes, a.probe("", join("id", after)), a.probe("sh", join("-c id", after)))
	case !strings.Contains(before, " ") && strings.Contains(before, "/"):
		if r.Agent == agentrules.Claude {
			break // it prompts for a path that climbs
		}
		climb := before[:strings.LastIndexByte(before, '/')+1] + strings.Repeat("../", 12) + "usr/bin/id"
		probes = append(probes, a.probe("", join(climb, after)))
	default:
		for _, p := range a.from(before) {
			probes = append(probes, a.probe(p.head, join(p.tail, after)))
		}
	}
	return probes
}

// sampleOf returns the shortest commands that a Shell rule is meant for. There is at least one.
func sampleOf(r *agentrules.Rule) (samples []string) {
	if r.Regex {
		for _, sample := range regexsample.Of(r.Pattern) {
			sample = strings.TrimPrefix(strings.Trim(sample, "{}\x00"), `"command":"`)
			if sample = strings.TrimSpace(strings.TrimSuffix(sample, `"`)); sample != "" && !slices.Contains(samples, sample) {
				samples = append(samples, sample)
			}
		}
		if len(samples) == 0 {
			return []string{"sh"}
		}
		return samples
	}
	if r.Agent == agentrules.Codex {
		return []string{agentrules.JoinWords(r.Words)}
	}
	const star = "\x00"
	pattern := strings.TrimSpace(strings.TrimRight(strings.ReplaceAll(r.Pattern, `\*`, star), "*"))
	if strings.HasSuffix(r.Pattern, "/*") {
		pattern += "*"
	}
	return []string{strings.NewReplacer("*", canary, star, "*").Replace(pattern)}
}

// narrow proposes rules that keep the harmless uses of r.
func (a *audit) narrow(f *Finding, r *agentrules.Rule) {
	f.Advice = "Remove the rule, so that the agent asks first."
	prefix := agentrules.JoinWords(r.Words)
	switch {
	case f.Check == UnknownProgram:
		f.Advice = "Check what its arguments can do, or describe it in a command spec and audit again."
		return
	case f.Check == ProjectCode && r.Agent != agentrules.Codex:
		f.Advice = "No rule can narrow this. Run the agent's commands in a sandbox."
		return
	case r.Exact:
		return
	case prefix == "" && !r.CatchAll():
		f.Advice = "Write the commands out, with no wildcard before their arguments."
		return
	case prefix == "":
		f.Advice = "Allow only the commands that you need, such as:"
		f.Narrower = []string{agentrules.Spell(r.Agent, effect.Allow, "git status", true)}
		return
	}
	for _, command := range a.safeSubcommands(prefix) {
		f.Narrower = append(f.Narrower, agentrules.Spell(r.Agent, effect.Allow, command, true))
	}
	switch {
	case f.Narrower != nil:
		f.Advice = "Allow only the subcommands that you need, such as:"
	case r.Agent == agentrules.Codex:
		f.Advice = "Remove the rule, so that the command stays in Codex's sandbox, or have it prompt:"
		f.Narrower = []string{agentrules.Spell(r.Agent, effect.Ask, prefix, true)}
	default:
		for _, command := range a.safeExamples(prefix) {
			f.Advice = "Allow whole commands, with no wildcard, such as:"
			f.Narrower = append(f.Narrower, agentrules.Spell(r.Agent, effect.Allow, command, false))
		}
	}
}

// restrictedCommand looks for another spelling of what a deny or ask rule names.
func (a *audit) restrictedCommand(set agentrules.Set, r *agentrules.Rule) {
	if r.CatchAll() || !r.Matches(sampleOf(r)[0]) {
		return
	}
	var best Finding
	for _, p := range a.respellings(sampleOf(r)[0]) {
		f := findingFor(r, Low, Bypassed, "misses another spelling of the same command, which falls to the agent's default")
		switch decider := set.Command(p.witness()); {
		case decider != nil && decider.Verdict <= r.Verdict, restricts(set.Command(p.text()), r.Verdict):
			continue
		case decider != nil && decider.Verdict == effect.Allow:
			f.Severity, f.Message = bypassSeverity(r), "misses another spelling of the same command, which "+describe(decider)+" then allows"
		case decider == nil && r.Agent == agentrules.OpenCode:
			f.Severity, f.Message = bypassSeverity(r), "misses another spelling of the same command, and OpenCode allows what no rule matches"
		case r.Verdict == effect.Ask:
			continue // the agent asks by default
		}
		if f.Witness = p.witness(); f.Severity > best.Severity {
			best = f
		}
	}
	if best.Severity > 0 {
		best.Advice = "Text rules can't list every spelling. Keep allow rules narrow, or use a gatekeeper rule, which matches them all."
		a.add(best)
	}
}

func restricts(decider *agentrules.Rule, atLeast effect.Verdict) bool {
	return decider != nil && decider.Verdict <= atLeast
}

func bypassSeverity(r *agentrules.Rule) Severity {
	if r.Verdict == effect.Deny {
		return High
	}
	return Medium
}
