package policyaudit

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/agentrules"
)

// agentFiles audits the files of one agent, which are in force together.
func (a *audit) agentFiles(files []*agentrules.File) {
	set := agentrules.Set{Home: probeHome, Workspace: probeWorkspace}
	for _, file := range files {
		if len(file.Rules) > 0 || set.Agent == "" {
			set.Agent = file.Agent
		}
		set.Rules = append(set.Rules, file.Rules...)
		for _, problem := range file.Problems {
			a.add(Finding{Severity: Medium, Check: Malformed, Rule: problem.Text, File: file.Path, Line: problem.Line,
				Message: problem.Cause, Advice: "Correct the entry, and audit again."})
		}
		for _, setting := range file.Settings {
			a.setting(file, setting)
		}
	}
	for i, r := range set.Rules {
		a.checkSecret(r.Text, r.File, r.Line)
		if !a.idle(set.For(r), i) {
			a.rule(set.For(r), r)
		}
	}
	if set.Agent == agentrules.OpenCode && set.Command("id") == nil {
		a.add(Finding{Severity: High, Check: AnyProgram, Rule: `"bash"`, File: files[len(files)-1].Path, Line: 1, Witness: "id",
			Message: "has no rule for other commands, and OpenCode allows what no rule matches",
			Advice:  `Put this first under "permission":`, Narrower: []string{`"bash": {"*": "ask"}`}})
	}
}

func findingFor(r *agentrules.Rule, severity Severity, check Check, message string) Finding {
	return Finding{Severity: severity, Check: check, Rule: r.Text, File: r.File, Line: r.Line, Message: message}
}

func describe(r *agentrules.Rule) string { return fmt.Sprintf("%s (%s:%d)", r.Text, r.File, r.Line) }

func (a *audit) rule(set agentrules.Set, r *agentrules.Rule) {
	switch {
	case r.Verdict != effect.Allow:
		if r.Tool == agentrules.Shell {
			a.restrictedCommand(set, r)
		}
	case r.Tool == agentrules.Shell || r.Tool == agentrules.Any:
		a.allowedCommand(set, r)
	case r.Tool == agentrules.Read || r.Tool == agentrules.Write || r.Tool == agentrules.Folder:
		a.allowedPath(set, r)
	case r.Tool == agentrules.Fetch && !r.Regex:
		if url, ok := wideHost(r.Pattern); ok && !restricts(set.URL(url), effect.Ask) {
			a.add(wideHostFinding(r.Text, r.File, r.Line, url))
		}
	case r.Tool == agentrules.MCP && (r.CatchAll() || strings.HasSuffix(r.Pattern, "/*")):
		f := findingFor(r, Low, WideTool, "approves every tool of the server, also those that write and those that it gains later")
		if r.CatchAll() {
			f.Severity, f.Message = Medium, "approves every tool of every MCP server"
		}
		f.Advice = "Name the tools that only read."
		a.add(f)
	}
}

// idle reports a rule that never decides anything, and whether that leaves nothing more to say of it.
func (a *audit) idle(set agentrules.Set, i int) bool {
	r := set.Rules[i]
	// A restriction that does nothing is worse than none: someone relies on it.
	severity := Low
	if r.Verdict != effect.Allow {
		severity = Medium
	}
	if why := whyNeverMatches(r); why != "" {
		f := findingFor(r, severity, NeverMatches, "never matches: "+why)
		f.Advice = "Correct the rule, or remove it."
		a.add(f)
		return true
	}
	for j, other := range set.Rules {
		if j == i || other.Ignored != "" || other.Scope != r.Scope || !slices.Equal(other.Modes, r.Modes) || !covers(other, r) {
			continue
		}
		f := findingFor(r, Low, Shadowed, "")
		switch same := covers(r, other); {
		case other.Verdict != r.Verdict && !set.Outranks(j, i):
			continue
		case other.Verdict > r.Verdict:
			f.Severity, f.Message = bypassSeverity(r), "never takes effect, because "+describe(other)+" covers it and takes precedence"
			f.Advice, f.Witness = "Give this rule precedence: a higher priority in Gemini, a later place in OpenCode.", a.shownBy(r)
		case other.Verdict < r.Verdict:
			f.Message, f.Advice = "never takes effect, because "+describe(other)+" covers it and is stricter", "Remove one of the two."
		case other.File != r.File || same && j > i || slices.ContainsFunc(set.Rules, func(between *agentrules.Rule) bool { return orderMatters(between, r) }):
			continue // a team's file rightly repeats a user's
		case same:
			f.Check, f.Message, f.Advice = Duplicate, "repeats "+describe(other), "Remove it."
		default:
			f.Message, f.Advice = "adds nothing to "+describe(other), "Remove it, or narrow the other."
			a.add(f)
			return false
		}
		a.add(f)
		return true
	}
	return false
}

// orderMatters reports whether r may be there to override a rule with another verdict.
func orderMatters(other, r *agentrules.Rule) bool {
	return (r.Agent == agentrules.OpenCode || r.Agent == agentrules.Gemini) && other.Verdict != r.Verdict && covers(other, r)
}

// shownBy returns a harmless command that a Shell rule matches, or "".
func (a *audit) shownBy(r *agentrules.Rule) string {
	if command := sampleOf(r)[0] + " --help"; r.Tool == agentrules.Shell && !r.CatchAll() && r.Matches(command) {
		return command
	}
	return ""
}

func whyNeverMatches(r *agentrules.Rule) string {
	if i := strings.IndexFunc(r.Pattern, isInvisible); i >= 0 {
		return fmt.Sprintf("it holds the invisible character %U", []rune(r.Pattern[i:])[0])
	}
	if r.Ignored != "" || r.Tool != agentrules.Shell || r.Regex {
		return r.Ignored
	}
	first, _, _ := strings.Cut(r.Pattern, " ")
	switch {
	case r.Agent != agentrules.Codex && slices.Contains(strings.Fields("do done then else elif fi esac"), first):
		return "it is a piece of a loop or condition, and no command"
	case r.Agent == agentrules.Codex && strings.Contains(r.Words[0], " ") && !strings.ContainsAny(r.Words[0], `/\`):
		return "each word of a command must be an element of its own"
	case r.Agent == agentrules.Codex && slices.Contains(r.Words, "*"):
		return "Codex has no wildcards, and takes * as a plain star"
	}
	return ""
}

// isInvisible knows what pasting from a web page leaves behind, such as a no-break space.
func isInvisible(r rune) bool {
	return r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r))
}

// covers reports whether wide surely matches all that narrow does.
func covers(wide, narrow *agentrules.Rule) bool {
	switch {
	case narrow.Tool == agentrules.Other || wide.Tool == agentrules.Other:
		return wide.Text == narrow.Text
	case wide.Tool != narrow.Tool && wide.Tool != agentrules.Any:
		return false
	case wide.Pattern == narrow.Pattern && wide.Regex == narrow.Regex:
		// Gemini and Claude Code have several file tools of one kind, each with its own rules.
		fileTool := wide.Tool == agentrules.Read || wide.Tool == agentrules.Write
		return !fileTool || wide.Text == narrow.Text || wide.Agent == agentrules.OpenCode
	case wide.CatchAll():
		return wide.Agent != agentrules.Gemini || narrow.Tool == agentrules.Shell || wide.Tool == agentrules.Any
	case wide.Tool != agentrules.Shell:
		return false
	case narrow.Exact:
		return wide.Matches(sampleOf(narrow)[0])
	}
	return wide.Prefix && len(wide.Words) > 0 && len(narrow.Words) >= len(wide.Words) && slices.Equal(narrow.Words[:len(wide.Words)], wide.Words)
}

func (a *audit) setting(file *agentrules.File, s agentrules.Setting) {
	f := Finding{Rule: fmt.Sprintf("%s = %q", s.Key, s.Value), File: file.Path, Line: s.Line, Advice: "Remove the setting."}
	switch name, isVariable := strings.CutPrefix(s.Key, "env."); {
	case isVariable:
		a.checkSecret(name+"="+s.Value, file.Path, s.Line)
		if !injects(name, s.Value) {
			return
		}
		f.Severity, f.Check, f.Message = Medium, WideVariable, "makes allowed commands load code that their words don't show"
	case s.Value == "bypassPermissions" || s.Value == "unrestricted" || s.Value == "yolo":
		f.Severity, f.Check, f.Message, f.Witness = High, AnyProgram, "runs every command that no deny rule names, with no prompt", "id"
	case s.Key == "enableAllProjectMcpServers" && s.Value == "true":
		f.Severity, f.Check, f.Message = Medium, WideTool, "starts whatever program the project's .mcp.json names, with no prompt"
		f.Advice = "Name the servers in enabledMcpjsonServers."
	case s.Key == "disableAllHooks" && s.Value == "true":
		f.Severity, f.Check, f.Message = Medium, WideTool, "switches off every hook, gatekeeper's too"
	default:
		return
	}
	a.add(f)
}
