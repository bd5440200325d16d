package commands_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

func TestEveryTableParses(t *testing.T) {
	specs, err := allowlist.NewSpecs(commands.FS)
	if err != nil {
		t.Fatal(err)
	}
	if err := specs.Check(); err != nil {
		t.Fatal(err)
	}
}
