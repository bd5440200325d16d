package commands_test

import (
	"slices"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

// An approval is of no use if the sandbox then stops the very thing that was approved.
func TestAnInstallIsGrantedWhatItNeeds(t *testing.T) {
	j := judge.New(t, nil)
	unconfined := func(g effect.Grant) bool { return g.Unconfined }
	fetches := func(g effect.Grant) bool { return !g.Unconfined && len(g.Registries) > 0 }
	writes := func(path string) func(effect.Grant) bool {
		return func(g effect.Grant) bool { return fetches(g) && slices.Contains(g.Write, j.Path(path)) }
	}
	for line, enough := range map[string]func(effect.Grant) bool{
		"brew install jq": unconfined, "apt-get install jq": unconfined, "pipx install black": unconfined, "mise install": unconfined,
		"npx playwright install": unconfined, "go env -w GOFLAGS=-v": unconfined, "pip install --user black": unconfined,
		"uvx ruff": fetches, "pipx run black": fetches, "uv tool run ruff": fetches, "npx astro add react": fetches, "pip install $NAME": fetches,
		"go install ./src": writes("~/go/bin"), "cargo install ripgrep": writes("~/.cargo/bin"),
	} {
		if got := j.Decide(line); got.Verdict != effect.Ask || !enough(got.Grant) {
			t.Errorf("%s: got %v with %+v", line, got.Verdict, got.Grant)
		}
	}
}
