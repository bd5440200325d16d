package commands_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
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

// The examples are judged among the files of judge.Project.
func TestExamples(t *testing.T) {
	j := judge.New(t, nil)
	examples, err := j.Policy.Specs().Examples()
	if err != nil {
		t.Fatal(err)
	}
	for verdict, lines := range examples {
		j.Expect(t, verdict, lines...)
	}
}
