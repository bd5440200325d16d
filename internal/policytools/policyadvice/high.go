// Package policyadvice proposes rules: from an agent's permission files, and from
// the prompts in the audit log. It proposes none that an audit would rate high.
package policyadvice

import (
	"cmp"

	"github.com/gatekeeper/gatekeeper/internal/policytools/policyaudit"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/policies"
)

// ratedHigh says why audit would rate a policy's text high, if it would. What can't be audited counts as high.
func ratedHigh(here policies.Sources, text []byte) (why string) {
	findings, err := policyaudit.PolicyText(cmp.Or(here.Workspace, environ.Get(here.Env, "HOME")), here.Env, text)
	if err != nil {
		return err.Error()
	}
	for _, finding := range findings {
		if finding.Severity == policyaudit.High {
			return "it " + finding.Message
		}
	}
	return ""
}
