package gate

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

const userPolicy = "~/.config/gatekeeper/policy.toml"

// A rig is a long-lived gate with one caller.
type rig struct {
	*testbed.Bed
	*Gate
	t *testing.T
}

func newRig(t *testing.T, files map[string]string) rig {
	r := rig{testbed.New(t, files), New(Options{Resident: true}), t}
	t.Cleanup(func() { r.Close() })
	return r
}

func (r rig) check(request Request) *Ruling {
	r.t.Helper()
	request.Dir, request.Env = r.Workspace, r.Env
	ruling, err := r.Check(r.t.Context(), request)
	if err != nil {
		r.t.Fatal(err)
	}
	return ruling
}

func (r rig) admit(request Request, asking Asking) *Ruling {
	r.t.Helper()
	ruling := r.check(request)
	if err := r.Admit(r.t.Context(), ruling, asking); err != nil {
		r.t.Fatal(err)
	}
	return ruling
}

func TestVerdictsOnToolsAndRequests(t *testing.T) {
	r := newRig(t, map[string]string{"~/.ssh/id_ed25519": "", "~/other/x": "", ".env": ""})
	r.Shell("ln -s ~/.ssh keys; ln -s loop loop")
	file := func(kind effect.Kind, path string) Request { return Request{Files: []File{{Kind: kind, Path: path}}} }
	extra := func(grant effect.Grant) Request { return Request{Command: "ls", Extra: grant} }
	placeholder := r.check(Request{Command: "true"}).Mask("Authorization: Bearer " + "k3Jd9Xq2Lm8Vb4Nz7Rt1Yw6H")
	for want, requests := range map[effect.Verdict][]Request{
		effect.Allow: {file(effect.Read, "README.md"), file(effect.Write, "new/file"), file(effect.Delete, "keys"), {URL: "http://localhost:3000/"}},
		effect.Ask: {
			file(effect.Read, ".env"), file(effect.Write, "../other/x"), file(effect.Read, "loop"), file(effect.Write, ".git/hooks/pre-commit"),
			{URL: "https://example.com/a"}, {URL: `http://example.com\@localhost/`}, {URL: "http://%zz"},
			extra(effect.Grant{Read: []string{"README.md"}}), extra(effect.Grant{Write: []string{"~/other"}}),
			extra(effect.Grant{Hosts: []string{"example.com"}}), extra(effect.Grant{Ports: []int{5432}}), extra(effect.Grant{Unconfined: true}),
		},
		effect.Deny: {
			file(effect.Read, "keys/id_ed25519"), file(effect.Write, userPolicy), file(effect.Write, "~/.local/state/gatekeeper/lockdown"),
			{Files: []File{{Kind: effect.Write, Path: "config", Content: placeholder}}},
			{URL: "http://169.254.169.254/"}, {URL: "http://[fe80::1]:80/"}, {URL: "file://" + r.Path("~/.ssh/id_ed25519")},
			extra(effect.Grant{Read: []string{"keys"}}), extra(effect.Grant{Write: []string{"~"}}), extra(effect.Grant{Hosts: []string{"169.254.169.254"}}),
			{Command: "sudo ls", Extra: effect.Grant{Unconfined: true}},
		},
	} {
		for _, request := range requests {
			if got := r.check(request); got.Verdict != want {
				t.Errorf("%s %+v: got %+v, want %v", request.summary(), request.Extra, got.Decision, want)
			}
		}
	}
}

func TestNoVerdictIsStale(t *testing.T) {
	r := newRig(t, map[string]string{"package.json": `{"scripts":{"x":"ls"}}`, "~/.ssh/key": ""})
	r.Shell("git config alias.x status; ln -s README.md link")
	for _, c := range []struct{ command, change string }{
		{"git x", "git config alias.x 'reset --hard'"},
		{"npm run x", `echo '{"scripts":{"x":"git push"}}' > package.json`},
		{"cat link", "ln -sf ~/.ssh/key link"},
		{"pwd", `printf 'version = 1\n[[rule]]\nmatch = "pwd"\nverdict = "ask"\n' > .gatekeeper.toml`},
	} {
		before := r.check(Request{Command: c.command}).Verdict
		r.Shell(c.change)
		if after := r.check(Request{Command: c.command}).Verdict; before != effect.Allow || after == effect.Allow {
			t.Errorf("%s: %v before, and %v after %s", c.command, before, after, c.change)
		}
	}
}

func TestAdmitByWhoAsks(t *testing.T) {
	r := newRig(t, nil)
	push := Request{Command: "git push"}
	if got := r.admit(push, AgentAsks); got.Verdict != effect.Ask || got.Ticket == "" {
		t.Errorf("the agent asks: got %v, ticket %q", got.Verdict, got.Ticket)
	}
	if got := r.admit(push, NobodyAsks); got.Verdict != effect.Deny || got.Ticket+got.Waiting != "" {
		t.Errorf("nobody asks: got %v, ticket %q", got.Verdict, got.Ticket)
	}
	waiting := r.admit(push, PersonApproves)
	if waiting.Verdict != effect.Deny || waiting.Ticket != "" || !strings.Contains(waiting.Reasons[0].Advice, "gatekeeper approve "+waiting.Waiting) {
		t.Errorf("a person approves: got %+v", waiting.Decision)
	}
	if _, err := r.Approve(append(r.Env, InsideVariable+"=1"), waiting.Waiting, 0); err == nil {
		t.Error("a command approved")
	}
	if _, err := r.Approve(r.Env, waiting.Waiting, 0); err != nil {
		t.Fatal(err)
	}
	tightened := r.check(push)
	tightened.Tighten(effect.Reason{Verdict: effect.Deny, Message: "the agent's own rule"})
	if err := r.Admit(t.Context(), tightened, PersonApproves); err != nil || tightened.Verdict != effect.Deny {
		t.Errorf("an approval lifted a denial (%v)", err)
	}
	if got := r.admit(push, PersonApproves); got.Verdict != effect.Allow || got.Ticket == "" {
		t.Errorf("once approved: got %v, ticket %q", got.Verdict, got.Ticket)
	}
	records, err := r.AuditLog(waiting.site.dirs.State).Query(auditlog.Filter{Program: "git"})
	if err != nil || len(records) != 5 || records[4].Approval != "once" {
		t.Errorf("the log has %+v, %v", records, err)
	}
}

func TestRateLimitIsPerAgentAndSaysWhenToRetry(t *testing.T) {
	r := newRig(t, map[string]string{userPolicy: "version = 1\n[limits]\nrate = \"1/hour\"\nburst = 2\n"})
	var verdicts []string
	var last *Ruling
	for _, agent := range []string{"a", "a", "b", "a"} {
		last = r.admit(Request{Command: "ls", Agent: agent}, AgentAsks)
		verdicts = append(verdicts, last.Verdict.String())
	}
	if fmt.Sprint(verdicts) != "[allow allow allow deny]" || !strings.Contains(last.Reasons[0].Message, "retry after") {
		t.Errorf("got %v, then %+v", verdicts, last.Reasons)
	}
}

func TestFailuresNeverAllow(t *testing.T) {
	r := newRig(t, nil)
	t.Run("a deadline", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		ruling, err := r.Check(ctx, Request{Command: "ls", Dir: r.Workspace, Env: r.Env})
		if ruling != nil || err == nil {
			t.Errorf("got %v, %v", ruling, err)
		}
	})
	t.Run("a panic", func(t *testing.T) {
		ruling := r.check(Request{Command: "ls"})
		ruling.Policy = nil
		err := r.Admit(t.Context(), ruling, AgentAsks)
		if err == nil || strings.Contains(err.Error(), ".go:") || ruling.Verdict != effect.Deny {
			t.Errorf("got %v, %v", ruling.Verdict, err)
		}
	})
	t.Run("a log that can't be written", func(t *testing.T) {
		log := r.Path("~/.local/state/gatekeeper/log")
		_ = os.RemoveAll(log)
		r.Write("~/.local/state/gatekeeper/log", "")
		ruling := r.check(Request{Command: "git push"})
		if err := r.Admit(t.Context(), ruling, AgentAsks); err == nil || ruling.Verdict != effect.Deny || ruling.Ticket != "" {
			t.Errorf("got %v, ticket %q, %v", ruling.Verdict, ruling.Ticket, err)
		}
	})
}

func TestTierDemandRefusesAnUncontainedCommand(t *testing.T) {
	r := newRig(t, map[string]string{userPolicy: "version = 1\n[sandbox]\ntier = \"basic\"\n"})
	if got := r.check(Request{Command: "ls", Uncontained: true}); got.Verdict != effect.Deny {
		t.Errorf("got %+v", got.Decision)
	}
}

func TestMemoKeepsWhatWasUsedLast(t *testing.T) {
	var m memo[int, int]
	created := 0
	for key := 1; key < 10*memoSize; key++ {
		m.get(key, func() int { return key })
		m.get(0, func() int { created++; return 0 })
	}
	if created != 1 || len(m.values()) != memoSize {
		t.Errorf("the entry in use was made %d times, and %d are kept", created, len(m.values()))
	}
}
