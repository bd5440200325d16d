package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
)

var hidesHunter = Style{Mask: func(text string) string { return strings.ReplaceAll(text, "hunter2", "[masked]") }}

func askAt(text, words string) effect.Decision {
	start := strings.LastIndex(text, words)
	return effect.Decision{Verdict: effect.Ask, Reasons: []effect.Reason{{
		Verdict: effect.Ask,
		Message: "git reset throws away uncommitted changes",
		Span:    effect.Span{Start: start, End: start + len(words)},
		Chain:   []string{"npm run lint", "prelint", "git reset --hard"},
		Rule:    "discard", File: "standard.toml", Line: 12,
		Advice: "Use git stash.",
	}}}
}

func ExampleStyle_Explain() {
	text := "cd web && npm run lint | head"
	fmt.Print(hidesHunter.Explain(text, askAt(text, "npm run lint")))
	// Output:
	// ask: git reset throws away uncommitted changes
	//   | cd web && npm run lint | head
	//   |           ^^^^^^^^^^^^
	//   = chain: npm run lint → prelint → git reset --hard
	//   = rule: discard (standard.toml:12)
	//   = advice: Use git stash.
	//   = if approved: read-only, no network, no credentials
}

func ExampleGrant() {
	fmt.Println(Grant(effect.Grant{Write: []string{"/app"}, Caches: true, Registries: []string{"npm"}, Ports: []int{5432}}))
	// Output: write /app, build caches; reach the npm registry, port 5432 of this machine
}

func TestUnderlineStaysUnderTheWords(t *testing.T) {
	for _, c := range []struct{ text, line, marks string }{
		{"a\nb; rm x\nc", "b; rm x", "   ^^^^"},
		{"P=hunter2 rm x", "P=[masked] rm x", "           ^^^^"},
		{"\x1b[2K\trm x", `\x1b[2K\trm x`, "         ^^^^"},
		{"日本 rm x", "日本 rm x", "     ^^^^"},
		{strings.Repeat("y", 99) + "rm x", "…" + strings.Repeat("y", 30) + "rm x", strings.Repeat(" ", 31) + "^^^^"},
	} {
		got := hidesHunter.Explain(c.text, askAt(c.text, "rm x"))
		if want := "  | " + c.line + "\n  | " + c.marks + "\n"; !strings.Contains(got, want) {
			t.Errorf("%q: got\n%swant\n%s", c.text, got, want)
		}
	}
}

func TestSpanThatSplitsASecretShowsNoPartOfIt(t *testing.T) {
	if got := hidesHunter.Explain("echo hunter2", askAt("echo hunter2", "ter2")); strings.Contains(got, "ter2") {
		t.Errorf("got\n%s", got)
	}
}

func TestPlainCapsReasonsAndGivesAdviceOnce(t *testing.T) {
	decision := askAt("x", "x")
	decision.Reasons = slices.Repeat(decision.Reasons, 8)
	got := Plain(decision)
	if strings.Count(got, "ask: ") != maxReasons || strings.Count(got, "advice: ") != 1 || !strings.Contains(got, "and 3 more") {
		t.Errorf("got\n%s", got)
	}
}
