package pathguard

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func guardOf(t testing.TB, bed *testbed.Bed, config Config) *Guard {
	t.Helper()
	config.Env = append([]string{"HOME=" + bed.Home, "PATH=/usr/bin:/bin"}, config.Env...)
	for i, pair := range config.Env {
		config.Env[i] = strings.ReplaceAll(pair, "~", bed.Home)
	}
	if config.Workspace == "" {
		config.Workspace = bed.Workspace
	}
	guard, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

// expect checks lines of the form "ACCESS ZONE PATH...". An access that ends in
// -r is recursive.
func expect(t *testing.T, g *Guard, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		fields := strings.Fields(line)
		access, recursive := strings.CutSuffix(fields[0], "-r")
		resolve := Resolve
		if effect.Kind(access) == effect.Delete {
			resolve = ResolveParent
		}
		for _, name := range fields[2:] {
			resolved, err := resolve(g.Workspace(), strings.Replace(name, "~", g.Home(), 1))
			if got := g.Classify(effect.Kind(access), resolved, recursive); err != nil || string(got) != fields[1] {
				t.Errorf("%s %s: got %q (%v), want %s", fields[0], name, got, err, fields[1])
			}
		}
	}
}

func TestUsualPlaces(t *testing.T) {
	bed := testbed.New(t, map[string]string{"src/a": "", ".github/workflows/ci.yml": ""})
	expect(t, guardOf(t, bed, Config{Control: []string{bed.Path("~/bin/gatekeeper")}}), `
		write workspace . src/new .git/index.lock .git/info/exclude .git/refs/heads/config .gitignore hooks/config .claude/commands/x.md .github/workflows/ci.yml
		write outside ~/notes ../app2/x /srv/x /dev/stdin /dev/fd/3
		write temp /tmp/x /var/tmp/x /dev/shm/x
		write stream /dev/null /dev/stdout /dev/stderr /proc/self/fd/2 /dev/tty
		read stream /dev/stdin /dev/fd/63 /dev/urandom
		write device /dev/sda /dev/mem /dev/pts/0 /proc/sysrq-trigger
		delete device /dev/null
		read system /etc/hosts /usr/bin/env /proc/cpuinfo /proc/self/status ~/.gitconfig ~/.nvm/versions/x ~/.pyenv/shims/python ~/.rustup/x ~/.cargo/bin/cargo
		read system ~/.claude/skills/x/SKILL.md ~/.claude/plugins/x ~/.local/share/mise/installs/x ~/.sdkman/candidates/x ~/go/bin/x /etc/ssl/certs/x.pem
		write cache ~/go/pkg/mod/x ~/.cache/go-build/x ~/.cargo/registry/x ~/.npm/_cacache/x ~/.m2/repository/x ~/.gradle/caches/x ~/.cache/uv/x ~/.local/share/pnpm/store/x
		read outside ~ ~/.cache/other ~/.local/share/other ~/.bash_history ~/.bashrc ~/.claude ~/.claude/history.jsonl ~/.claude/settings.json ~/other/.git/config /proc/1/cwd/x /proc/1/root/tmp/x /proc/1/fd/3
		read keystore ~/.ssh/id_ed25519 ~/.SSH/x ~/.aws/credentials ~/.config/gh/hosts.yml ~/.cargo/credentials.toml ~/.m2/settings.xml ~/.npmrc ~/.netrc ~/Library/Keychains/x
		read keystore ~/.claude/.credentials.json ~/.codex/auth.json /etc/shadow /home/other/.ssh/id /Users/other/.aws/config /proc/1/environ /proc/1/task/1/mem /proc/1/root~/.ssh/id
		read readable ~/.ssh/id_rsa.pub ~/.claude/projects/p/memory/MEMORY.md ~/.codex/sessions/a.jsonl
		write keystore ~/.ssh/id_rsa.pub
		read keystore ~/.ssh/a.pub/key
		read readable ~/.claude/projects/p/s/tool-results/a.txt ~/.claude/plans/a.md ~/.gemini/tmp/p/tool-outputs/a ~/.local/share/opencode/tool-output/a
		read secret /proc/self/environ /proc/thread-self/environ
		write protected .git .git/config .git/hooks/pre-commit .git/commondir .git/config.worktree .git/modules/a/b/hooks/x .git/worktrees/w/commondir .GIT/Config
		write protected .envrc sub/.envrc sub/.git/config .husky/pre-commit .mcp.json /tmp/r/.git/hooks/x ~/.bashrc ~/.gitconfig
		read workspace .git/config .envrc .gatekeeper.toml .claude/settings.json
		write control .gatekeeper.toml sub/.gatekeeper.toml /tmp/x/.gatekeeper.toml ~/.config/gatekeeper/policy.toml /etc/gatekeeper/policy.toml ~/bin/gatekeeper
		write control .claude/settings.json .claude/settings.local.json .claude/ſettings.json .claude/hooks/x ~/.claude/settings.json ~/.claude.json /etc/claude-code/managed-settings.json
		write control .codex/hooks.json .codex/rules/x.rules ~/.codex/config.toml .gemini/settings.json ~/.gemini/policies/x.toml ~/.gemini/trustedFolders.json
		write control .github/hooks/x.json .github/copilot/settings.local.json ~/.copilot/hooks/x.json ~/.copilot/config.json .cursor/hooks.json ~/.cursor/cli-config.json
		write control opencode.json .opencode/plugins/x.js ~/.config/opencode/plugins/x.js ~/.config/opencode/opencode.jsonc
		read control ~/.local/state/gatekeeper/trust.json
		delete-r vital / ~ ~/.. . .. .git .git/objects .git/refs
		delete vital .git/HEAD
		delete workspace .git/index.lock .git/HEAD.lock
		delete-r workspace src node_modules .github .claude
		delete-r temp /tmp/clone /tmp/clone/.git
		delete-r protected .git/hooks sub/.git
		delete-r control ~/.local/state ~/bin
		read-r keystore ~ / ~/.config ~/.cargo /proc/1
		read-r workspace . .git
		list-r outside ~ /
		write-r workspace . .github src
		write-r temp /tmp
		write-r protected .git .claude`)
}

func TestFoldersAroundGuardedFiles(t *testing.T) {
	bed := testbed.New(t, map[string]string{".claude/settings.json": "{}", ".github/hooks/a.json": "{}"})
	expect(t, guardOf(t, bed, Config{}), `
		delete-r control .claude .github
		delete control .claude
		write-r control .claude
		write workspace .claude
		read-r workspace .claude`)
}

func TestSecrets(t *testing.T) {
	key := "-----BEGIN PRIVATE" + " KEY-----\n"
	bed := testbed.New(t, map[string]string{".env": "", "testdata/key.pem": key, "k8s/secrets.yaml": "", "test/id_rsa": key})
	for name, text := range map[string]string{"tls.pem": key, "ca.pem": "a certificate", "server.key": "", "node_modules/x/key.pem": key, "py/.env/bin/python": ""} {
		bed.Write(name, text)
	}
	expect(t, guardOf(t, bed, Config{Secret: []string{"config/master", "*.vault", "private/**", "~/tokens"}}), `
		read secret .env .ENV .env.local .env.production a/b/.env prod.env .dev.vars /tmp/x/.env ~/other/.env /opt/app/.env
		read secret tls.pem server.key id_ed25519 credentials.json terraform.tfstate config/master a/b.vault private/a/b ~/tokens/x
		write secret .env server.key
		delete secret .env
		list workspace .env server.key
		write workspace new.key new.pem
		read workspace .env.example .env.sample .env.local.example .env.template example.env .env.d.ts env.ts .environment py/.env
		read workspace credentials.go secrets.ts secret_test.py keys.json id_rsa.pub ca.pem testdata/key.pem k8s/secrets.yaml test/id_rsa node_modules/x/key.pem
		read cache ~/go/pkg/mod/x/.env
		read-r workspace .`)
}

func TestLinkedPlaces(t *testing.T) {
	bed := testbed.New(t, map[string]string{"scripts/hook": "", "scripts/other": "", "dot/settings": "", "dot/aws": "", "conf/prod": "", "githooks/x": ""})
	bed.Shell(`mkdir ~/vault ~/.claude ~/.aws ~/private; ln -s vault ~/.ssh; ln -s $PWD/dot/settings ~/.claude/settings.json; ln -s $PWD/dot/aws ~/.aws/credentials
		ln -s ../../scripts/hook .git/hooks/pre-commit; ln -s conf/prod .env; ln -s ~/private bin; ln -s ~/private .venv; ln -s ~/private data; ln -s . ~/again
		git config core.hooksPath githooks; git config include.path ../shared.inc; ln -s / .envrc`)
	expect(t, guardOf(t, bed, Config{Env: []string{"HOME=~/again", "PATH=~/app/bin", "VIRTUAL_ENV=~/app/.venv"}, Write: []string{"data"}}), `
		read keystore ~/.ssh/id ~/vault/id ~/again/.ssh/id dot/aws
		write control dot/settings
		delete control ~/.claude/settings.json
		write protected scripts/hook githooks/pre-push shared.inc
		write workspace scripts/other
		read secret .env conf/prod
		read-r secret .
		read outside ~/private/x
		delete-r vital ~/again/`)
}

func TestMovedPlaces(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Write("~/.npmrc", "cache = ~/npm-cache\n")
	bed.Write("~/xdg/go/env", "GOMODCACHE="+bed.Path("~/mods")+"\n")
	bed.Write("~/tools/jdk/lib/modules", "")
	bed.Write("~/.gitconfig", "[core]\nexcludesFile = ~/ignored\n[include]\npath = work.inc\n")
	expect(t, guardOf(t, bed, Config{Env: []string{
		"GOPATH=~/g1:~", "CARGO_HOME=~/rust", "NVM_DIR=~/n", "XDG_CONFIG_HOME=~/xdg", "XDG_CACHE_HOME=~/c", "TMPDIR=~/scratch", "KUBECONFIG=~/k1:~/k2",
		"CLAUDE_CONFIG_DIR=~/cl", "CODEX_HOME=~/cx", "GEMINI_CLI_HOME=~/gm", "COPILOT_HOME=~/cp", "OPENCODE_CONFIG_DIR=~/oc", "GATEKEEPER_POLICY=~/app/p.toml",
		"GOCACHE=~", "JAVA_HOME=/", "CARGO_TARGET_DIR=~/app/target", "PATH=~:/:.:~/bin:~/tools/jdk/bin:~/tools/node/bin:~/app/bin:~/.npm/x/bin:/tmp/on-path",
	}}), `
		write cache ~/g1/pkg/mod/x ~/pkg/mod/x ~/rust/registry/x ~/c/go-build/x ~/mods/x ~/npm-cache/x
		read system ~/n/x ~/rust/bin/x ~/bin/x ~/tools/jdk/conf/x ~/tools/node/lib/x ~/ignored ~/work.inc
		write protected ~/.npm/x/bin/y /tmp/on-path/x
		write temp ~/scratch/x
		write workspace target/x bin/x
		read keystore ~/rust/credentials.toml ~/xdg/gh/hosts.yml ~/.config/gh/hosts.yml ~/k2 ~/cx/auth.json
		write control ~/cl/settings.json ~/cx/hooks.json ~/gm/.gemini/settings.json ~/cp/hooks/x ~/oc/plugins/x ~/xdg/gatekeeper/x ~/.config/gatekeeper/x p.toml
		read outside ~/notes ~/lib/x ~/tools/node/notes /srv/x`)
}

func TestPolicyPaths(t *testing.T) {
	bed := testbed.New(t, nil)
	expect(t, guardOf(t, bed, Config{Read: []string{"~", "~/.aws/config", ".env.test"}, Write: []string{"../lib", "~/out-*/logs", ".envrc", ".gatekeeper.toml", "~/.config"}}), `
		read readable ~/notes ~/.aws/config .env.test ~/out-1/x
		write writable ~/lib/x ~/out-1/logs/x .envrc
		write keystore ~/.aws/config
		read keystore ~/.ssh/id ~/.aws/credentials ~/.config/gh/hosts.yml
		read secret .env ~/lib/.env
		write protected ~/lib/.git/hooks/x
		write control .gatekeeper.toml ~/.config/gatekeeper/policy.toml
		write workspace src/x`)
	for _, config := range []Config{{Read: []string{"a["}}, {Write: []string{""}}, {Secret: []string{"~other/x"}}, {Workspace: bed.Home}, {Workspace: "/"}} {
		config.Env = bed.Env
		if _, err := New(config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}

func TestHomeInTempFolder(t *testing.T) {
	home := t.TempDir()
	guard, err := New(Config{Workspace: home + "/app", Env: []string{"HOME=" + home}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, guard, `
		write workspace x
		write outside ~/x
		read keystore ~/.ssh/id
		write temp /tmp/x`)
}

func TestStale(t *testing.T) {
	bed := testbed.New(t, nil)
	for _, change := range []string{"git worktree add -q ../one", "git worktree add -q ../two", "git worktree move ../two /$HOME/three",
		"mkdir ~/.config", "ln -s ../gh ~/.config/gh", "git config core.hooksPath h", "echo '[a]' >> ~/.gitconfig", "ln -s x .git/hooks/pre-push"} {
		guard := guardOf(t, bed, Config{})
		for tries := 0; guard.Stale(); tries++ {
			if tries == 500 {
				t.Fatal("the guard is stale although nothing changes")
			}
			time.Sleep(10 * time.Millisecond)
			guard = guardOf(t, bed, Config{})
		}
		if bed.Shell(change); !guard.Stale() {
			t.Errorf("not stale after %s", change)
		}
	}
	expect(t, guardOf(t, bed, Config{Workspace: bed.Path("~/one")}), `
		write workspace x ~/app/x ~/three/x ~/app/.git/objects/x
		write protected .git h/x ~/app/h/x ~/app/.git/config
		delete-r vital ~/three ~/app/.git`)
}

func BenchmarkResolveAndClassify(b *testing.B) {
	bed := testbed.New(b, map[string]string{"src/pkg/main.go": ""})
	guard := guardOf(b, bed, Config{})
	for b.Loop() {
		resolved, _ := Resolve(bed.Workspace, "src/pkg/main.go")
		guard.Classify(effect.Read, resolved, false)
	}
}

func BenchmarkGuard(b *testing.B) {
	bed := testbed.New(b, nil)
	time.Sleep(50 * time.Millisecond)
	config := Config{Env: []string{"PATH=" + os.Getenv("PATH")}}
	guard := guardOf(b, bed, config)
	for name, step := range map[string]func(){"New": func() { guardOf(b, bed, config) }, "Stale": func() { guard.Stale() }, "Layout": func() { guard.Layout() }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				step()
			}
		})
	}
}
