package policyedit

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies"
)

const userFile = "~/.config/gatekeeper/policy.toml"

func judge(t *testing.T, bed *testbed.Bed, text string) (effect.Line, effect.Verdict) {
	t.Helper()
	p, err := policies.Load(policies.Sources{Env: bed.Env, Workspace: bed.Workspace})
	if err != nil {
		t.Fatal(err)
	}
	guard, err := pathguard.New(pathguard.Config{Env: bed.Env, Workspace: bed.Workspace})
	if err != nil {
		t.Fatal(err)
	}
	line := p.Specs().Analyze(text, allowlist.Site{Dir: bed.Workspace, Env: bed.Env, Paths: guard})
	return line, p.Decide(line, true).Verdict
}

func TestRemember(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Shell("git remote add origin https://git.example.com/app.git")
	for _, test := range []struct{ text, want, stillAsks string }{
		{"git add . && git push -u origin topic | tail", "[git push origin topic]", "git push -f origin topic"},
		{"git push -f origin wip", "[git push --force origin wip]", "git push -f origin main"},
		{`gh pr create --title 'A b' --body "$(cat README.md)"`, "[gh pr create]", "gh pr merge"},
		{"house logs web --since 1h", "[house logs *]", "house deploy"},
		{"cat ~/notes.md", "[read " + bed.Path("~/notes.md") + "]", "rm ~/notes.md"},
		{"curl https://docs.rs/x", "[connect docs.rs]", "curl -d x https://docs.rs/x"},
	} {
		line, _ := judge(t, bed, test.text)
		saved, _, err := Remember(bed.Env, bed.Workspace, line, true)
		if got := strings.ReplaceAll(fmt.Sprint(saved), ":443", ""); err != nil || got != test.want {
			t.Errorf("%s: saved %s, %v; want %s", test.text, got, err, test.want)
		}
		_, now := judge(t, bed, test.text)
		if _, other := judge(t, bed, test.stillAsks); now != effect.Allow || other != effect.Ask {
			t.Errorf("%s is now %s, and %s is %s", test.text, now, test.stillAsks, other)
		}
	}
}

func TestRememberChangesNothingIfNoRuleWouldDo(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Shell("git remote add origin https://git.example.com/app.git")
	const policy = "version = 1\n[[rule]]\nmatch = 'house stop *'\nverdict = 'ask'"
	bed.Write(userFile, policy)
	for _, text := range []string{
		"rm -rf ~", "house stop", "git push origin $(cat README.md)", "git fetch && node x.js", "echo x > .git/hooks/pre-commit",
		"echo 'open", "house ghp_" + strings.Repeat("aB3xK9mQ2", 4),
	} {
		line, _ := judge(t, bed, text)
		saved, _, err := Remember(bed.Env, bed.Workspace, line, true)
		if now, _ := os.ReadFile(bed.Path(userFile)); err == nil || string(now) != policy {
			t.Fatalf("%s: saved %v", text, saved)
		}
	}
}

func TestRememberKeepsTheFileAndLosesNoRule(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Write("~/dotfiles/policy.toml", "# mine\r\nversion = 1")
	bed.Shell("mkdir -p ~/.config/gatekeeper && ln -s ~/dotfiles/policy.toml " + userFile)
	var group sync.WaitGroup
	for i := range 8 {
		line, _ := judge(t, bed, fmt.Sprint("house", i))
		group.Go(func() {
			if _, _, err := Remember(bed.Env, bed.Workspace, line, true); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	text, _ := os.ReadFile(bed.Path("~/dotfiles/policy.toml"))
	if !strings.HasPrefix(string(text), "# mine\r\n") || strings.Count(string(text), "[[rule]]\r\n") != 8 {
		t.Errorf("got %q", text)
	}
}
