package policyaudit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/redact"
)

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(out io.Writer) error { return writeJSON(out, r) }

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// WriteText writes the findings for a person, the most severe first.
func (r *Report) WriteText(out io.Writer, colour bool) error {
	var text strings.Builder
	findings := slices.Clone(r.Findings)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	counts := map[Severity]int{}
	for _, f := range findings {
		counts[f.Severity]++
		severity := f.Severity.String()
		if colour {
			severity = "\x1b[1;" + map[Severity]string{High: "31", Medium: "33", Low: "36"}[f.Severity] + "m" + severity + "\x1b[0m"
		}
		fmt.Fprintf(&text, "%s:%d: %s: %s [%s]\n", redact.Escape(f.File), f.Line, severity, redact.Escape(f.Rule), f.Check)
		for _, detail := range [...][2]string{{"problem", f.Message}, {"witness", f.Witness}, {"fix", f.Advice}} {
			if detail[1] != "" {
				fmt.Fprintf(&text, "    %-8s %s\n", detail[0], redact.Escape(detail[1]))
			}
		}
		for _, rule := range f.Narrower {
			fmt.Fprintf(&text, "               %s\n", redact.Escape(rule))
		}
		text.WriteString("\n")
	}
	rules := 0
	for _, file := range r.Files {
		rules += file.Rules
	}
	fmt.Fprintf(&text, "%s in %s: %d high, %d medium, %d low", counted(rules, "rule"), counted(len(r.Files), "file"), counts[High], counts[Medium], counts[Low])
	if len(r.Accepted) > 0 {
		fmt.Fprintf(&text, ", %d accepted", len(r.Accepted))
	}
	_, err := fmt.Fprintln(out, text.String())
	return err
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
