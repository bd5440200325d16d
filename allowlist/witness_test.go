package allowlist_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

func TestWitnesses(t *testing.T) {
	specs, err := allowlist.NewSpecs(commands.FS)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		prefix, rest string
		found        bool
	}{
		{"git", "fetch --upload-pack id", true},
		{"git reset", "--hard", true},
		{"timeout", "1 id", true},
		{"timeout 5", "id", true},
		{"cp", "gatekeeper-canary ../gatekeeper-canary", true},
		{"perl -e", `'system("id");'`, true},
		{"git log", "--output ../gatekeeper-canary gatekeeper-canary", true},
		{"git rev-parse", "--output ../gatekeeper-canary gatekeeper-canary", false},
		{"house-tool", "", false},
	} {
		found := slices.ContainsFunc(specs.Witnesses(c.prefix), func(w allowlist.Witness) bool {
			return !w.Borrowed && strings.Join(slices.Concat(w.Subcommands, w.Arguments), " ") == c.rest
		})
		if found != c.found {
			t.Errorf("%s: %q: found = %v", c.prefix, c.rest, found)
		}
	}
}
