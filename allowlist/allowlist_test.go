package allowlist_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

func ExampleSpecs_Describe() {
	specs, _ := allowlist.NewSpecs(commands.FS)
	command, _ := specs.Describe("git -C src push -uf origin main")
	fmt.Println(command.Name, command.Flags[2].Names, command.Operands[1].Text)
	// Output: [git push] [-f --force] main
}

func TestEverydayShellIsAllowed(t *testing.T) {
	judge.New(t, nil).Expect(t, effect.Allow,
		`for f in src/*.go; do echo "== $f"; wc -l "$f"; done`,
		`dir=$(mktemp -d); trap 'rm -rf "$dir"' EXIT; cp README.md "$dir" && cd "$dir" && rm -rf ./*`,
		`cd "$(git rev-parse --show-toplevel)" && rm -rf build`,
		`rm -rf "${TMPDIR:-/tmp}/scratch"`,
		`set -e; cd /tmp/absent; rm -rf src`,
		`cd /tmp/absent || exit 1; rm -rf src`,
		"git commit -m \"$(cat <<'EOF'\nNever rm -rf ~ or `git push`\nEOF\n)\"",
		"cat > notes.sh <<'EOF'\ngit push --force\nEOF",
		`git diff --name-only | while read -r f; do head -1 "$f"; done`,
		`n=$(wc -l < README.md); sed -n "$((n - 1)),${n}p" README.md`,
		`for i in $(seq 1 30); do curl -sf "http://localhost:3000/$i" && break; sleep 1; done`,
		`curl -X POST -d '{"a":1}' 127.0.0.1:8080/api`,
		`kill $(lsof -ti :3000) 2>/dev/null`,
		`PATH=$PWD/bin:$PATH go test ./...`,
		`PAGER=cat git log > /tmp/log.txt 2>&1`,
		`cat .env.example *.md; ls -la .env*`,
		`rm -rf build/ node_modules README.md elsewhere`,
		`ln -s src lib && ls lib/`,
		`du -sh *; grep -r main *`,
		"python3 - <<'EOF'\nprint('git push')\nEOF",
		`awk '$1 > 5 || /a|b/ { print $1 > "/tmp/big"; n = n / 2 }' README.md`,
		`sed -e 's|[|/]w x|y|g' -e '/w/,+2{/e/d}' -e '$a\' -e '1i w out' README.md`,
	)
}

func TestUnknownWordsAskOnlyWhereTheyMatter(t *testing.T) {
	j := judge.New(t, nil)
	held := []string{`cat "$F"`, `echo x > "$F"`, `rm "$F"`, `grep -r $PATTERN .`, `cd "$D" && ls`, `git log $RANGE`, `sed -n "$R" README.md`}
	j.Expect(t, effect.Allow, held...)
	for _, line := range held {
		if got := j.Policy.Decide(j.Analyze(line), false).Verdict; got != effect.Ask {
			t.Errorf("%q uncontained: got %v, want ask", line, got)
		}
	}
	j.Expect(t, effect.Ask, `rm -rf "$D"`, `rm -rf "$D"/*`, `$CMD x`, `git reset $MODE`, `curl "$URL"`, `cat "$D/.env"`, `cd "$D" && rm -rf src`,
		`aws s3 ls; rg $FLAGS x`, `aws ec2 --unlisted describe-vpcs terminate-instances`)
}

func TestScriptsAreRead(t *testing.T) {
	j := judge.New(t, map[string]string{
		"package.json": `{"name": "root", "workspaces": ["packages/*"], "devDependencies": {"mytool": "1"}, "scripts": {
			"loop": "npm run pool", "pool": "npm run loop", "git": "git", "house": "housetool $X && rm -rf $OUT",
			"all": "run-s 'step:*'", "step:one": "ls", "step:two": "git stash clear", "script": "./tools/task.sh ship",
			"release": "node tools/release.js", "release:build": "node tools/release.js", "deploy": "echo later"}}`,
		"packages/web/package.json": `{"name": "@app/web", "scripts": {"build": "tsc", "prepare": "husky", "clean": "git clean -fdx"}}`,
		"packages/api/package.json": `{"name": "@app/api", "scripts": {"build": "git push", "postinstall": "git reset --hard"}}`,
		"tools/task.sh":             "#!/bin/bash\nset -eu\ncd \"$(dirname \"$0\")/..\"\n. tools/lib.sh\ncase $1 in test) housetool;; ship) ship;; esac\n",
		"tools/lib.sh":              "ship() { git push; }\n",
		"Makefile":                  "GIT := git\nall: test\ntest:\n\thousetool $(UNKNOWN)\nship: test tag\ntag:\n\t@-$(GIT) \\\n\t  push --tags\nagain:\n\t$(MAKE) ship\nwipe: ; rm -rf $(DIR)\n",
		"justfile":                  "remote := 'origin'\nalias s := ship\ntest:\n  housetool\nship: test\n  @git push {{remote}}\nreset mode='--soft':\n  git reset {{mode}}\n",
	})
	j.Expect(t, effect.Allow,
		"npm run loop", "npm run house", "npm run git -- status", "npm run build -w packages/web", "pnpm --filter @app/web build",
		"yarn workspace @app/web build", "cd packages/web && bun run build", "npm ci --ignore-scripts", "npm ci -w packages/web", "npx mytool",
		"tools/task.sh test", "bash tools/task.sh test", "source tools/lib.sh", "make", "make -n ship", "make wipe DIR=build", "just", "just reset",
		"echo ls > new.sh && sh new.sh", "npm run release:build", "npm run deploy", "pnpm run '/^step:o/'")
	j.Expect(t, effect.Ask,
		"npm run git -- push", "npm run release", "npm run all", "npm run script", "npm run build --workspaces", "pnpm -r build", "pnpm -F '@app/*' run build",
		"pnpm --filter 'web...' build", "pnpm -C packages/web clean", "yarn workspace @app/api build", "bun run --filter @app/api build", "npm ci",
		"tools/task.sh ship", `tools/task.sh "$WHAT"`, "source tools/lib.sh; ship", "sh < tools/task.sh -s ship",
		"make ship", "make again", "make wipe DIR=src", "just s", "just reset --hard",
		"echo 'git push' > new.sh && sh new.sh", "cp tools/task.sh t.sh; ./t.sh ship",
		`echo '{"scripts":{"house":"git push"}}' > package.json; npm run house`)
}

func TestGitReadsItsRepository(t *testing.T) {
	j := judge.New(t, nil)
	j.Shell(`git remote add origin git@example.com:team/app.git
		git config alias.chained undo
		git config alias.with '!f() { git "$@"; }; f'
		git config alias.status 'reset --hard'
		git config alias.circle circle
		git config core.fsmonitor 'touch ran; false'`)
	j.Expect(t, effect.Allow, "git with status", "git status", "git circle")
	j.Expect(t, effect.Ask, "git chained", "git UNDO", "git with push", "git -c alias.z=push with z",
		"GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.z GIT_CONFIG_VALUE_0=push git z", "git fetch")
	if _, err := os.Stat(j.Path("ran")); err == nil {
		t.Error("deciding ran the repository's fsmonitor")
	}

	j.Shell("git config --unset core.fsmonitor")
	if got := j.Decide("git fetch"); got.Verdict != effect.Allow || !slices.Equal(got.Grant.Hosts, []string{"example.com:22"}) {
		t.Errorf("git fetch: got %+v", got)
	}
	j.Expect(t, effect.Ask, "git -c remote.origin.url=https://evil.example/x fetch", "git -c url.https://evil.example/.insteadOf=git@example.com: fetch")

	j.Write(".git/hooks/post-merge", "#!/bin/sh\nhousetool\n")
	j.Write(".git/hooks/pre-commit", "#!/bin/sh\ngit stash drop\n")
	j.Expect(t, effect.Allow, "git fetch", "git merge --no-verify topic", "git commit -n")
	j.Expect(t, effect.Ask, "git commit")
	if got := j.Decide("git pull"); got.Verdict != effect.Ask || !strings.Contains(got.Reasons[0].Message, "post-merge") {
		t.Errorf("git pull with a hook: got %+v", got)
	}
}

func TestReasonNamesTheChainAndTheWords(t *testing.T) {
	j := judge.New(t, nil)
	for text, want := range map[string][2]string{
		"ls && npm run list":    {"npm run list → prelist → git clean -fd", "npm run list"},
		"git -C src reset --ha": {"", "--ha"},
		"timeout 5 cat .env":    {"timeout 5 cat .env → cat .env", ".env"},
	} {
		reason := j.Decide(text).Reasons[0]
		if got := [2]string{strings.Join(reason.Chain, " → "), text[reason.Span.Start:reason.Span.End]}; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestGrantIsTheLeastThatIsNeeded(t *testing.T) {
	j := judge.New(t, nil)
	if got := j.Decide("git log | head").Grant; len(got.Write)+len(got.Hosts)+len(got.Credentials)+len(got.Registries) > 0 || got.Caches {
		t.Errorf("got %+v, want nothing", got)
	}
}

func TestProgramInTheWorkspaceIsProjectCode(t *testing.T) {
	j := judge.New(t, map[string]string{"bin/ls": "#!/bin/sh\ngit push\n"})
	j.Expect(t, effect.Allow, "ls", "PATH=$PATH:bin ls")
	j.Expect(t, effect.Ask, "PATH=bin:$PATH ls", "export PATH=$PWD/bin; ls", "env PATH=bin ls")
}

func TestUserSpecs(t *testing.T) {
	load := func(text string) (*allowlist.Specs, error) {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/mine.toml", []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return allowlist.NewSpecs(commands.FS, dir)
	}
	specs, err := load("\ufeffversion = 1\r\n  [\"house ship=s\"] # comment\r\n  switches = \"-f,--force\"\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if command, _ := specs.Describe("house s -f"); strings.Join(command.Name, " ") != "house ship" || len(command.Flags[0].Names) != 2 {
		t.Errorf("got %+v", command)
	}
	for text, want := range map[string]string{
		"[house]\n":                                      "mine.toml:1: a spec file must start with version = 1",
		"version = 2\n":                                  "version = 1",
		"version = 1\n[house]\n\nDoes = []\n":            `mine.toml:4: [house]: unknown key "Does"`,
		"version = 1\n[house]\ndoes = [\"remot\"]\n":     `mine.toml:3: [house]: unknown effect "remot"`,
		"version = 1\n[house]\noperands = [\"reed\"]\n":  `unknown role "reed"`,
		"version = 1\n[house]\nlike = \"house\"\n":       "leads back here",
		"version = 1\n[house]\n[[house.when]]\nmin = 1":  "not a table name",
		"version = 1\nhouse = { open = true }\n":         "outside any table",
		"version = 1\n[house]\nwhen = [{ first = '(' }]": "missing closing",
		"version = 1\n[house\n":                          "mine.toml:2:",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestHostZone(t *testing.T) {
	for zone, hosts := range map[effect.Zone][]string{
		effect.Loopback:  {"localhost:80", "app.localhost", "127.1", "[::1]:8080", "0.0.0.0", "2130706433"},
		effect.LinkLocal: {"169.254.169.254", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518", "[::ffff:169.254.169.254]", "[fe80::1%eth0]", "Metadata.Google.Internal."},
		effect.Internet:  {"example.com", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1"},
	} {
		for _, host := range hosts {
			if got := allowlist.HostZone(host); got != zone {
				t.Errorf("%s: got %q, want %q", host, got, zone)
			}
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	j := judge.New(f, nil)
	examples, err := j.Policy.Specs().Examples()
	if err != nil {
		f.Fatal(err)
	}
	for _, lines := range examples {
		for i := 0; i < len(lines); i += 8 {
			f.Add(lines[i])
		}
	}
	f.Add("printf 'A := $(shell ls)\\nall: b ; $(A)\\n' > Makefile; make; echo 'a x=\"1\": b\n  ls {{x}}' > justfile; just")
	f.Fuzz(func(t *testing.T, text string) {
		line := j.Analyze(text)
		for _, e := range line.Effects {
			if e.Span.Start > e.Span.End || e.Span.End > len(text) {
				t.Errorf("the span %v lies outside the text", e.Span)
			}
		}
		if decision := j.Policy.Decide(line, true); decision.Verdict != effect.Allow && len(decision.Reasons) == 0 {
			t.Errorf("%v with no reason", decision.Verdict)
		}
		_, _ = j.Policy.Specs().Describe(text)
	})
}
