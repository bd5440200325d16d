//go:build released

package main

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

// buildReleased builds the released commit, and so needs the git history.
func buildReleased(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("bash", "-ec", `../../.ci/export-released "$1"; cd "$1"
		CGO_ENABLED=0 go build -buildvcs=false -o gatekeeper ./cmd/gatekeeper`, "bash", dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the released binary: %v\n%s", err, out)
	}
	return filepath.Join(dir, "gatekeeper")
}

// An installation is a home folder whose gatekeeper can be replaced.
type installation struct {
	*clitest.Bed
	t *testing.T
}

func (i installation) install(binary string) {
	i.Shell("mkdir -p ~/bin; cp " + shellword.Join(binary) + " ~/bin/new; mv ~/bin/new ~/bin/gatekeeper")
}

// expect runs a line of shell, and returns all that it printed.
func (i installation) expect(exit int, want, line string) string {
	i.t.Helper()
	cmd := exec.Command("bash", "-c", "PATH=~/bin:$PATH; "+line)
	cmd.Dir, cmd.Env = i.Workspace, i.Env
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != exit || !strings.Contains(string(out), want) {
		i.t.Fatalf("%s: want exit status %d and %q, got %d and\n%s", line, exit, want, got, out)
	}
	return string(out)
}

// ask has a command refused, and returns the id under which it waits.
func (i installation) ask(command string) string {
	i.t.Helper()
	var result struct{ Waiting string }
	i.decode(i.expect(126, `"waiting"`, "gatekeeper run --json -- "+shellword.Join(command)), &result)
	return result.Waiting
}

func (i installation) decode(text string, into any) {
	i.t.Helper()
	if err := json.Unmarshal([]byte(text), into); err != nil {
		i.t.Fatalf("%v in %s", err, text)
	}
}

// throughHook puts a command to the hook line in Claude Code's settings, and returns the line that it has run instead.
func (i installation) throughHook(command string) string {
	i.t.Helper()
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	i.decode(i.Shell("cat ~/.claude/settings.json"), &settings)
	payload, _ := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "session_id": "s", "permission_mode": "default", "cwd": i.Workspace,
		"tool_name": "Bash", "tool_use_id": command, "tool_input": map[string]string{"command": command},
	})
	i.Write("~/payload", string(payload))
	var answer struct {
		HookSpecificOutput struct{ UpdatedInput struct{ Command string } }
	}
	line := settings.Hooks.PreToolUse[0].Hooks[0].Command
	i.decode(i.expect(0, "updatedInput", "exec <~/payload; "+line), &answer)
	return answer.HookSpecificOutput.UpdatedInput.Command
}

func TestWhatTheReleasedBinaryWroteStillHolds(t *testing.T) {
	const hasty = "gatekeeper run --policy ~/slow.toml --agent hasty -- true"
	i := installation{clitest.NewBed(t, map[string]string{
		"~/slow.toml": "version = 1\nlimits = { rate = '1/h', burst = 1 }\n",
		"~/.config/gatekeeper/commands/house.toml": "version = 1\n[house]\noperands = ['text...']\n",
	}), t}
	t.Cleanup(func() { i.Shell("~/bin/gatekeeper stop || true") })

	i.install(buildReleased(t))
	i.expect(0, "", "gatekeeper init --user && gatekeeper init")
	i.Shell(`printf '[[rule]]\nmatch = "barn open"\nverdict = "allow"\n' >> .gatekeeper.toml`)
	i.expect(3, "ask", "gatekeeper check -- 'barn open'")
	i.expect(0, "Trusted", "gatekeeper trust")
	i.expect(0, "saved in", "gatekeeper approve --always "+i.ask("shed open"))
	i.expect(0, "approved once", "gatekeeper approve "+i.ask("git stash clear"))
	i.expect(0, "approved for", "gatekeeper approve --for 1h "+i.ask("git reset --hard"))
	waiting, waitingForRule := i.ask("git checkout -- ."), i.ask("coop open")
	i.expect(0, "", hasty)
	i.expect(0, "", "gatekeeper install claude-code codex gemini copilot opencode cursor")
	wrapped := i.throughHook("echo wrapped before")
	records := i.expect(0, "shed open", "gatekeeper log --json --limit 0")

	// The released daemon is still running, as after a real upgrade.
	i.install(clitest.Binary(t))
	now := i.expect(0, "", "gatekeeper log --json --limit 0")
	wantRecords(t, records, now)
	i.expect(0, "", "gatekeeper log verify")
	for _, command := range []string{"shed open", "barn open", "house open"} { // a saved rule, a trusted one, a spec
		i.expect(0, "allow", "gatekeeper check -- "+shellword.Join(command))
	}
	i.expect(0, "", "gatekeeper run -- 'git stash clear'")
	i.ask("git stash clear")
	i.expect(0, "", "gatekeeper run -- 'git reset --hard' && gatekeeper run -- 'git reset --hard'")
	i.expect(0, "git checkout -- .", "gatekeeper approve "+waiting)
	i.expect(0, "", "gatekeeper run -- 'git checkout -- .'")
	i.expect(0, "saved in", "gatekeeper approve --always "+waitingForRule)
	i.expect(126, "rate", hasty)
	i.expect(0, "wrapped before", wrapped)
	i.expect(0, "wrapped after", i.throughHook("echo wrapped after"))
	report := i.expect(0, "", "gatekeeper doctor")
	for _, agent := range []string{"claude-code", "codex", "gemini", "copilot", "opencode", "cursor"} {
		if !strings.Contains(report, "\n"+agent+"\n  ok ") {
			t.Errorf("doctor doesn't recognise the hook of %s:\n%s", agent, report)
		}
	}
	i.expect(0, "", "gatekeeper log verify")
}

// wantRecords fails unless each field of each record reads as it did. There may be more fields.
func wantRecords(t *testing.T, before, now string) {
	t.Helper()
	old, current := strings.Split(strings.TrimSpace(before), "\n"), strings.Split(strings.TrimSpace(now), "\n")
	if len(old) != len(current) {
		t.Fatalf("the log had %d records, and has %d", len(old), len(current))
	}
	for n := range old {
		var was, is map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal([]byte(old[n]), &was), json.Unmarshal([]byte(current[n]), &is)); err != nil {
			t.Fatal(err)
		}
		for field, value := range was {
			if string(is[field]) != string(value) {
				t.Errorf("record %d: %s was %s, and is %s", n, field, value, is[field])
			}
		}
	}
}
