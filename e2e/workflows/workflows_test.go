//go:build workflows && linux

package workflows

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/runner"
	"github.com/gatekeeper/gatekeeper/internal/testkit/sandboxtest"
)

func TestMain(m *testing.M) {
	runner.Main()
	os.Exit(m.Run())
}

func TestViteWithPostgres(t *testing.T)    { inBothTiers(t, "vite") }
func TestPnpmMonorepo(t *testing.T)        { inBothTiers(t, "monorepo") }
func TestFlask(t *testing.T)               { inBothTiers(t, "flask") }
func TestGoWithSiblingModule(t *testing.T) { inBothTiers(t, "go") }
func TestDotnet(t *testing.T)              { inBothTiers(t, "dotnet") }
func TestGitLFS(t *testing.T)              { inBothTiers(t, "lfs") }

func inBothTiers(t *testing.T, name string) {
	tiers := []sandboxtest.Variant{sandboxtest.User, sandboxtest.UserBasic}
	if os.Geteuid() == 0 {
		tiers = []sandboxtest.Variant{sandboxtest.Root, sandboxtest.RootBasic}
	}
	sandboxtest.Each(t, tiers, func(t *testing.T, tier sandboxtest.Variant) {
		w := load(t, name)
		want := withoutGatekeeper(t, w)
		t.Run("before setup", func(t *testing.T) { beforeSetup(t, w.start(t, tier.Tier()), want) })
		t.Run("after setup", func(t *testing.T) { afterSetup(t, w.start(t, tier.Tier()), want) })
	})
}

func withoutGatekeeper(t *testing.T, w *workflow) (results []result) {
	p := w.start(t, "")
	for step := range p.agentSteps() {
		got := p.plain(step.command)
		if got.exit != step.exit || !strings.Contains(got.stdout+got.stderr, step.prints) {
			t.Fatalf("without gatekeeper, %s should exit %d and print %q:\n%s", step.command, step.exit, step.prints, got)
		}
		results = append(results, got)
	}
	return results
}

// beforeSetup approves whatever is asked. A result may then only differ if a note names the cause.
func beforeSetup(t *testing.T, p *project, want []result) {
	for step := range p.agentSteps() {
		got, _ := p.hooked(step.command)
		difference := step.difference(got, want[0])
		if want = want[1:]; difference == "" {
			continue
		}
		namesCause := func(note string) bool { return step.cause != "" && strings.Contains(note, step.cause) }
		if !slices.ContainsFunc(got.notes(), namesCause) {
			t.Errorf("%s: %s, and no note names the cause %q\n%s", step.command, difference, step.cause, got)
		}
		p.plain(step.command) // so that one difference doesn't cause the next
	}
}

func afterSetup(t *testing.T, p *project, want []result) {
	setUp := false
	for step := range p.agentSteps() {
		if !setUp {
			t.Log(p.Shell("gatekeeper setup --yes"))
			setUp = true
		}
		got, asked := p.hooked(step.command)
		if (asked != "") != step.asks {
			t.Errorf("%s: it should ask: %v; it asked: %q", step.command, step.asks, asked)
		}
		if difference := step.difference(got, want[0]); difference != "" {
			t.Errorf("%s: %s\n%s", step.command, difference, got)
			p.plain(step.command)
		}
		want = want[1:]
	}
}
