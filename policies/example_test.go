package policies_test

import (
	"fmt"
	"log"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies"
)

func Example() {
	env, workspace := []string{"HOME=/home/dev"}, "/home/dev/app"
	policy, err := policies.Load(policies.Sources{Env: env, Workspace: workspace, User: "policy.toml", UserOnly: true, UserText: []byte(`
version = 1

[[rule]]
match   = "terraform destroy"
verdict = "deny"
advice  = "Open a pull request."
`)})
	if err != nil {
		log.Fatal(err)
	}
	paths, err := pathguard.New(pathguard.Config{Env: env, Workspace: workspace})
	if err != nil {
		log.Fatal(err)
	}
	line := policy.Specs().Analyze("timeout 60 terraform destroy", allowlist.Site{Dir: workspace, Env: env, Paths: paths})
	decision := policy.Decide(line, true)
	reason := decision.Reasons[0]
	fmt.Printf("%s by %s:%d. %s\n", decision.Verdict, reason.File, reason.Line, reason.Advice)
	// Output: deny by policy.toml:4. Open a pull request.
}
