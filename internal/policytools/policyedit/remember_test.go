package policyedit

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

const userFile = "~/.config/gatekeeper/policy.toml"

func request(bed *testbed.Bed, text string) gate.Request {
	return gate.Request{Dir: bed.Workspace, Env: bed.Env, Command: text}
}

func verdict(t *testing.T, bed *testbed.Bed, text string) effect.Verdict {
	t.Helper()
	ruling, err := gate.New(gate.Options{}).Check(t.Context(), request(bed, text))
	if err != nil {
		t.Fatal(err)
	}
	return ruling.Verdict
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
		saved, _, err := Remember(request(bed, test.text), bed.Workspace)
		if got := strings.ReplaceAll(fmt.Sprint(saved), ":443", ""); err != nil || got != test.want {
			t.Errorf("%s: saved %s, %v; want %s", test.text, got, err, test.want)
		}
		now := verdict(t, bed, test.text)
		if other := verdict(t, bed, test.stillAsks); now != effect.Allow || other != effect.Ask {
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
		"echo 'open", "npm whoami; env > out.txt", "house ghp_" + strings.Repeat("aB3xK9mQ2", 4),
	} {
		saved, _, err := Remember(request(bed, text), bed.Workspace)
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
		group.Go(func() {
			if _, _, err := Remember(request(bed, fmt.Sprint("house", i)), bed.Workspace); err != nil {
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
