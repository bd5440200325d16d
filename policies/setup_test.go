package policies

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

const (
	systemFile  = "~/etc/policy.toml"
	userFile    = "~/.config/gatekeeper/policy.toml"
	projectFile = ".gatekeeper.toml"
)

// A desk is a real repository, with policy files that a test rewrites.
type desk struct {
	*testbed.Bed
	t testing.TB
}

func newDesk(t testing.TB) desk {
	bed := testbed.New(t, map[string]string{
		"src/main.js":  "1\n",
		"deploy.sh":    "#!/bin/sh\nnode src/main.js\n",
		"package.json": `{"scripts": {"test": "node src/main.js", "release": "git push origin main"}}`,
	})
	bed.Write(".env", "A=b\n")
	bed.Write("~/notes/todo.md", "x\n")
	bed.Shell("git remote add origin https://git.example.com/app.git && git config alias.ship 'push origin main'")
	return desk{bed, t}
}

// layers holds the text of each file below its version line. An empty one is left out.
type layers struct{ system, user, project string }

func (d desk) sources() Sources {
	return Sources{Env: d.Env, Workspace: d.Workspace, System: d.Path(systemFile)}
}

func (d desk) write(l layers) {
	for name, text := range map[string]string{systemFile: l.system, userFile: l.user, projectFile: l.project} {
		if _ = os.Remove(d.Path(name)); text != "" {
			d.Write(name, "version = 1\n"+text+"\n")
		}
	}
}

func (d desk) load(l layers) *Policy {
	d.t.Helper()
	d.write(l)
	p, err := Load(d.sources())
	if err != nil {
		d.t.Fatal(err)
	}
	return p
}

func (d desk) analyze(p *Policy, text string) effect.Line {
	d.t.Helper()
	guard, err := pathguard.New(pathguard.Config{
		Workspace: d.Workspace, Env: d.Env, Read: p.Paths.Read, Write: p.Paths.Write, Secret: p.Paths.Secret, Control: p.Files(),
	})
	if err != nil {
		d.t.Fatal(err)
	}
	return p.Specs().Analyze(text, allowlist.Site{Dir: d.Workspace, Env: d.Env, Paths: guard})
}

func (d desk) decide(p *Policy, text string) effect.Decision {
	d.t.Helper()
	return p.Decide(d.analyze(p, text), true)
}

// expect checks lines of the form "VERDICT COMMAND".
func (d desk) expect(p *Policy, cases string) {
	d.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		want, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got := d.decide(p, command); got.Verdict.String() != want {
			d.t.Errorf("%s: got %s, want %s: %+v", command, got.Verdict, want, got.Reasons)
		}
	}
}

// short writes a grant with ~ for the home folder.
func (d desk) short(g effect.Grant) string {
	var parts []string
	add := func(name string, value any) {
		if text := fmt.Sprint(value); text == "true" {
			parts = append(parts, name)
		} else if text != "[]" && text != "false" {
			parts = append(parts, name+text)
		}
	}
	// Sorted again, as the home folder may come before or after /tmp.
	tilde := func(paths []string) (short []string) {
		for _, path := range paths {
			short = append(short, strings.Replace(path, filepath.Clean(d.Home), "~", 1))
		}
		return set(short)
	}
	add("read", tilde(g.Read))
	add("write", tilde(g.Write))
	add("caches", g.Caches)
	add("hosts", g.Hosts)
	add("ports", g.Ports)
	add("credentials", g.Credentials)
	add("unconfined", g.Unconfined)
	return strings.Join(parts, " ")
}

func rule(verdict, match string, more ...string) string {
	return fmt.Sprintf("[[rule]]\nmatch = %q\nverdict = %q\n%s\n", match, verdict, strings.Join(more, "\n"))
}

func effectRule(verdict, kind string, more ...string) string {
	return fmt.Sprintf("[[effect]]\nkind = %q\nverdict = %q\n%s\n", kind, verdict, strings.Join(more, "\n"))
}
