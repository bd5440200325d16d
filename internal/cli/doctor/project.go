package doctor

import (
	"fmt"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/setup"
	"github.com/gatekeeper/gatekeeper/policies"
)

// examineProject says whether `gatekeeper setup` has anything to propose.
func examineProject(site install.Site) install.Finding {
	if site.Workspace == "" {
		return finding(install.OK, "none here; in a project, `gatekeeper setup` finds what it needs", "")
	}
	plan, err := setup.Survey(policies.Sources{Env: site.Env, Workspace: site.Workspace})
	if err != nil {
		return finding(install.Warning, "`gatekeeper setup` can't look at it: "+gate.Sanitize(site.Env, err.Error()), "")
	}
	if len(plan.Proposed) == 0 {
		return finding(install.OK, "`gatekeeper setup` has nothing to add", "")
	}
	text := fmt.Sprintf("its commands may lack %s %s", plan.Proposed[0].Kind, plan.Proposed[0].Value)
	if more := len(plan.Proposed) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return finding(install.Warning, text, "gatekeeper setup")
}
