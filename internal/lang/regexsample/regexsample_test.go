package regexsample

import (
	"regexp"
	"slices"
	"testing"
)

func TestOf(t *testing.T) {
	for expr, want := range map[string]string{
		`git (status|stash) .*`: "git stash ", `(?i)post|put`: "PUT", `npm\s+run [a-z]{2}`: "npm run xx", `-[fd]`: "-d", `a(bc)?`: "abc",
	} {
		texts := Of(expr)
		if !slices.Contains(texts, want) {
			t.Errorf("%s: %q is missing from %q", expr, want, texts)
		}
		for _, text := range texts {
			if !regexp.MustCompile("^(?:" + expr + ")$").MatchString(text) {
				t.Errorf("%s doesn't match its sample %q", expr, text)
			}
		}
	}
	if texts := Of("(a|bb|ccc){50}"); len(texts) != maxSamples {
		t.Errorf("got %d samples", len(texts))
	}
}
