package auditlog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/redact"
)

// Text shows a record to a person: one line, and another for each thing of note.
func (r Record) Text() string {
	verdict, subject := r.Verdict.String(), r.Command
	switch {
	case r.Event != Hook && r.Event != Check && r.Event != Run:
		verdict = ""
	case subject == "":
		subject = fmt.Sprintf("%s sha256:%.12s", r.Program, r.CommandSHA256)
	}
	if r.Tool != Shell && r.Tool != "" {
		subject = r.Tool + ": " + subject
	}
	if r.ExitCode != nil {
		subject += fmt.Sprintf("  [exit %d, %v]", *r.ExitCode, milliseconds(r.DurationMS))
	}
	line := fmt.Sprintf("%7d  %s  %-5s  %-7s  %-11s  %s", r.Seq, r.Time.Local().Format(time.DateTime), verdict, r.Event, r.Agent, subject)
	text := redact.Escape(strings.TrimRight(line, " ")) + "\n"
	detail := func(name, value string) {
		if value != "" {
			text += "         " + redact.Escape(name+": "+value) + "\n"
		}
	}
	detail("rule", r.Rule)
	detail("reason", r.Reason)
	detail("approved", r.Approval)
	detail("refused", strings.Join(r.Refusals, ", "))
	detail("withheld", strings.Join(r.Withheld, ", "))
	for _, event := range r.Protected {
		detail("protected", event)
	}
	var masked []string
	for _, kind := range slices.Sorted(maps.Keys(r.Redactions)) {
		masked = append(masked, fmt.Sprintf("%d %s", r.Redactions[kind], kind))
	}
	detail("masked", strings.Join(masked, ", "))
	detail("possible prompt injection", strings.Join(r.Injection, ", "))
	detail("error", r.Error)
	return text
}

// Text shows the statistics to a person.
func (s Stats) Text() string {
	var text strings.Builder
	row := func(name string, count, of int64) {
		fmt.Fprintf(&text, "  %9d  %5.1f%%  %s\n", count, 100*float64(count)/float64(max(of, 1)), redact.Escape(name))
	}
	list := func(title string, counts []Count, of int64) {
		if len(counts) > 0 {
			text.WriteString("\n" + title + "\n")
		}
		for _, count := range counts {
			row(count.Name, count.Count, of)
		}
	}
	fmt.Fprintf(&text, "Decisions: %d\n", s.Decisions)
	row("allow", s.Allow, s.Decisions)
	row("ask", s.Ask, s.Decisions)
	row("deny", s.Deny, s.Decisions)
	list("Top programs", s.Programs, s.Decisions)
	list("Top reasons for prompts", s.AskRules, s.Ask)
	list("Top reasons for denials", s.DenyRules, s.Deny)
	fmt.Fprintf(&text, "\nRuns: %d, of which %d failed\n", s.Runs, s.Failures)
	if d := s.Durations; s.Runs > 0 {
		fmt.Fprintf(&text, "  median about %v, 95th percentile about %v, longest %v, in all %v\n",
			milliseconds(d.MedianMS), milliseconds(d.P95MS), milliseconds(d.LongestMS), milliseconds(d.TotalMS))
	}
	list("Top failing programs", s.FailingPrograms, s.Failures)
	return text.String()
}

// Text shows the result to a person.
func (v Verification) Text() string {
	if !v.OK {
		return "the audit log does not verify:\n  " + strings.Join(v.Problems, "\n  ") + "\n"
	}
	text := fmt.Sprintf("ok: %d records are intact", v.Records)
	if v.Pruned > 0 {
		text += fmt.Sprintf(", after %d that retention removed", v.Pruned)
	}
	return text + "\nhead: " + v.Head + "\n"
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
