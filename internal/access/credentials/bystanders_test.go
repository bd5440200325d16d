package credentials

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

func TestBystanders(t *testing.T) {
	bed := testbed.New(t, map[string]string{"deploy.sh": "#!/bin/sh\necho $NPM_TOKEN; env\n"})
	bed.Shell("git remote add origin https://git.invalid/app.git")
	callerEnv := append(bed.Env, "NPM_TOKEN=made-up")
	env, _ := envscrub.Scrub(callerEnv, nil)
	specs, err := allowlist.NewSpecs(commands.FS)
	if err != nil {
		t.Fatal(err)
	}
	paths, err := pathguard.New(pathguard.Config{Workspace: bed.Workspace, Env: env})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want bool, bundle, first string, rests ...string) {
		t.Helper()
		for _, rest := range rests {
			line := specs.Analyze(first+rest, allowlist.Site{Dir: bed.Workspace, Env: env, Paths: paths})
			sharing := Sharing{
				Line: line, Grant: effect.Grant{Credentials: []string{bundle}}, CallerEnv: callerEnv, Env: env,
				ByRule: func(c *effect.Command) bool { return c.Name[0] == "house" },
			}
			if got := sharing.Bystanders(); len(got) > 0 != want {
				t.Errorf("%s: %+v", line.Text, got)
			}
		}
	}
	expect(true, "npm", "npm whoami; ",
		"env", "printenv NPM_TOKEN", "set", "export", "export -p", "declare -p NPM_TOKEN", "builtin export -p", "ps eww",
		"echo $NPM_TOKEN", `cat <<< "${NPM_TOKEN:2}"`, "x=$NPM_TOKEN", "n=A; echo ${!n}", "echo $((NPM_TOKEN))",
		"eval 'x=$NPM_'TOKEN", "bash -c 'export -p'",
		"jq -n env", "jq -n '$ENV.A'", `jq -n "$(cat filter)"`, `awk 'BEGIN { print ENVIRON["A"] }'`, "gh api user",
		"cat $(cat name)", "cat names | xargs cat")
	expect(true, "npm", "npm whoami; ", "git status", "ps aux", "cp README.md copy", "n=NPM_; n+=TOKEN; echo $((n))",
		"read n; echo ${n@P}", "https_proxy=localhost:8000; npm whoami", "NODE_EXTRA_CA_CERTS=ca.pem npm whoami",
		"export npm_config_registry=http://localhost:8000; npm whoami", "envsubst < README.md")
	expect(false, "npm", "npm whoami; ",
		"set -euo pipefail", "export AWS_PROFILE=a; npm whoami", `echo $HOME $UNSET '$NPM_TOKEN' $?`, "grep env README.md",
		"jq '.env | {env: 1}' README.md", "awk '/env/' README.md", "./deploy.sh", "timeout 5 npm whoami | sort | head -3 > out",
		`for n in a b; do echo "$n"; done`, "AWS_REGION=x npm whoami", "cd . && date")
	expect(false, "gh", "gh pr list", "; env", ` --jq "$(cat filter)"`, "; echo $GH_TOKEN")
	expect(false, "git", "git fetch", "; env", "; git status")
	expect(false, "house", "house ", "$NPM_TOKEN", "| head")
	expect(true, "house", "house; ", "echo $NPM_TOKEN")
}
