package hook

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestUnwrapKeepsOnlyRequests(t *testing.T) {
	c := &call{HookCall: client.HookCall{Program: "/bin/gk", Env: []string{"HOME=/h"}}}
	for text, want := range map[string]client.RunOptions{
		"gatekeeper run --hooked --agent x --workspace / --ticket 1 -- 'git push'": {Command: "git push"},
		`/bin/gk run --ticket=1 -- "gatekeeper run --ticket 2 -- 'echo \$a'"`:      {Command: "echo $a"},
		"gatekeeper run --timeout 5s --allow-host a.dev -- curl a.dev": {
			Command: "curl a.dev", Timeout: 5 * time.Second, Extra: effect.Grant{Hosts: []string{"a.dev"}}},
		"cd a && A=1 gatekeeper run --allow-read ~/b -- 'make c' 2>&1 | tail": {
			Command: "cd a && A=1 bash -c 'make c' 2>&1 | tail", Extra: effect.Grant{Read: []string{"/h/b"}}},
		"gatekeeper run -- ls *.go":             {Command: "gatekeeper run -- ls *.go"},
		"gatekeeper run --cwd 'a b' -- ls":      {Command: "cd -- 'a b' || exit\nls"},
		"gatekeeper --policy mine run -- ls":    {Command: "ls", Policy: "mine"},
		"echo gatekeeper run -- ls":             {Command: "echo gatekeeper run -- ls"},
		"gatekeeper run --ticket $(cat t) -- x": {Command: "gatekeeper run --ticket $(cat t) -- x"},
	} {
		if got := c.unwrap(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestAnAgentCannotApproveForItself(t *testing.T) {
	b := newBench(t, nil)
	wrapped := b.ask("claude-code", command("claude-code", "git reset --hard"))
	for _, text := range []string{
		wrapped.input.text("command"),
		"true && " + wrapped.input.text("command"),
		"gatekeeper run --unconfined -- ls",
		"gatekeeper run --policy /dev/null -- ls",
		"gatekeeper approve 1",
		"env " + wrapped.input.text("command"),
		"bash -c \"" + wrapped.input.text("command") + "\"",
	} {
		if got := b.ask("codex", command("codex", text)); got.verdict != "deny" {
			t.Errorf("%s: %+v", text, got)
		}
	}
}

func TestTheRunGetsTheHooksPolicy(t *testing.T) {
	b := newBench(t, map[string]string{"~/mine.toml": "version = 1\n"})
	b.Env = append(b.Env, "GATEKEEPER_POLICY="+b.Path("~/mine.toml"))
	once := b.ask("codex", command("codex", "ls"))
	twice := b.ask("codex", command("codex", once.input.text("command")))
	if once.run().Policy != b.Path("~/mine.toml") || !reflect.DeepEqual(once, twice) {
		t.Errorf("got %+v, then %+v", once, twice)
	}
}

func TestTheShellFollowsTheWrappedCommand(t *testing.T) {
	bed := testbed.New(t, map[string]string{"a b/keep": "", "stub": "#!/bin/sh\necho out; echo err >&2; printf %s \"$PWD/a b\" >&3; exit 7\n"})
	c := &call{HookCall: client.HookCall{Program: bed.Path("stub")}, agent: claudeCode()}
	for _, shell := range []string{"bash", "zsh"} {
		testbed.NeedPrograms(t, shell)
		cmd := exec.Command(shell, "-c", `trap 'echo "$? $PWD"' EXIT; `+c.wrap(client.RunOptions{Command: "cd 'a b' && grep c # )"}))
		cmd.Dir, cmd.Env = bed.Workspace, bed.Env
		if out, err := cmd.Output(); string(out) != "out\n7 "+bed.Path("a b")+"\n" {
			t.Errorf("%s: %q, %v", shell, out, err)
		}
	}
}

func FuzzWrapsOnce(f *testing.F) {
	for _, text := range []string{"ls", "cd a; echo 'b' \\\\ \"$c\"\r\n\\\n# d", "a | grep b", "'", "é\\"} {
		f.Add(text)
	}
	c := &call{HookCall: client.HookCall{Program: program}, agent: claudeCode()}
	f.Fuzz(func(t *testing.T, text string) {
		want := c.unwrap(text).Command
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || want != text {
			return
		}
		if got := c.unwrap(c.wrap(client.RunOptions{Command: text, Hooked: true, Ticket: "1"})); got.Command != text || got.Ticket != "" {
			t.Errorf("%q came back as %+v", text, got)
		}
	})
}
