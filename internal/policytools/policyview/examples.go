package policyview

import (
	"fmt"
	"io"
	"slices"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/policies"
	"github.com/gatekeeper/gatekeeper/redact"
)

// TestExamples judges each rule's examples by the whole policy, where loading
// only held them against their own rule. It reports whether all came out as promised.
func TestExamples(out io.Writer, trial *gate.Trial) bool {
	for _, warning := range trial.Policy.Warnings() {
		fmt.Fprintln(out, "warning:", redact.Escape(warning))
	}
	rules := trial.Policy.Rules()
	examples, failed := 0, 0
	for _, rule := range rules {
		for i, example := range slices.Concat(rule.Allows, rule.Rejects) {
			examples++
			_, decision := trial.Command("", example)
			if fault := exampleFault(rule, i < len(rule.Allows), decision); fault != "" {
				failed++
				fmt.Fprintln(out, redact.Escape(fmt.Sprintf("%s: `%s` %s", rule.Origin, example, fault)))
			}
		}
	}
	fmt.Fprintf(out, "%s, %s, %d failed\n", counted(len(rules), "rule"), counted(examples, "example"), failed)
	return failed == 0
}

func exampleFault(rule *policies.Rule, letThrough bool, decision effect.Decision) string {
	switch allowed := decision.Verdict == effect.Allow; {
	case !letThrough && allowed:
		return "should be stopped, but is allowed"
	case !letThrough || allowed:
		return ""
	}
	for _, reason := range decision.Reasons {
		// An ask or deny rule only promises that it isn't the one to stop the example.
		if rule.Verdict == effect.Allow || reason.File == rule.File && reason.Line == rule.Line {
			return fmt.Sprintf("should be allowed, but is %s: %s (%s:%d)", reason.Verdict, reason.Message, reason.File, reason.Line)
		}
	}
	return ""
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
