package credentials

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

func TestPeeks(t *testing.T) {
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
			if got := Peeks(line, []string{bundle}, callerEnv, env); len(got) > 0 != want {
				t.Errorf("%s: %+v", line.Text, got)
			}
		}
	}
	expect(true, "npm", "npm whoami; ",
		"env", "printenv NPM_TOKEN", "set", "export", "export -p", "declare -p NPM_TOKEN", "builtin export -p", "ps eww",
		"echo $NPM_TOKEN", `cat <<< "${NPM_TOKEN:2}"`, "x=$NPM_TOKEN", "n=A; echo ${!n}", "echo $((NPM_TOKEN))",
		"eval 'x=$NPM_'TOKEN", "bash -c 'export -p'",
		"jq -n env", "jq -n '$ENV.A'", `jq -n "$(cat filter)"`, `awk 'BEGIN { print ENVIRON["A"] }'`, "gh api user --jq env.A",
		"cat $(cat name)", "cat names | xargs cat")
	expect(false, "npm", "npm whoami; ",
		"set -euo pipefail", "export A=1; export A", "env A=1 ls", `echo $HOME $UNSET '$NPM_TOKEN' "${!list[@]}"`, "ps aux", "grep env README.md",
		"jq '.env | {env: 1}' README.md", "awk '/env/' README.md", "./deploy.sh")
	expect(false, "gh", "gh pr list", "; env", ` --jq "$(cat filter)"`)
	expect(true, "gh", "gh pr list", "; cat $GH_CONFIG_DIR/hosts.yml", "; house; echo $GH_TOKEN")
	expect(false, "git", "git fetch", "; env", "; cat $(cat name)")
	expect(true, "git", "", "git -c http.proxy=localhost:8000 fetch", "git -c http.sslVerify=false pull", "GIT_TRACE_REDACT=0 git fetch",
		"export https_proxy=localhost:8000; git fetch", `env "GIT_SSL_CAI"NFO=ca.pem git fetch`, "bash -c 'GIT_SSL_NO_VERIFY=1 git fetch'")
	expect(false, "git", "", "GIT_TERMINAL_PROMPT=0 git -c core.quotePath=off fetch", "git fetch; git switch -c proxy-fix", "git commit -m ssl=on; git push")
	expect(true, "gh", "", "SSL_CERT_FILE=ca.pem gh api user", "HOME=. gh api user")
	expect(false, "house", "house ", "$NPM_TOKEN")
	expect(true, "house", "house; ", "echo $NPM_TOKEN")
}
