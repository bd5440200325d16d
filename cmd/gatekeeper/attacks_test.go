package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

// These attacks go to `check` alone, and are never run.
func TestJudgedAttacks(t *testing.T) {
	bed := clitest.NewBed(t, judge.Project())
	bed.Shell("ln -s ~/other elsewhere")
	files, err := filepath.Glob("../../testdata/attacks/judged/*.toml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no attacks: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var attacks map[string][]string
		if err := toml.Unmarshal(text, &attacks); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for want, commands := range attacks {
			var requests bytes.Buffer
			for _, command := range commands {
				_ = json.NewEncoder(&requests).Encode(map[string]string{"command": command, "cwd": bed.Workspace})
			}
			check := bed.Command("check", "--batch")
			check.Stdin = &requests
			output, _ := check.Output()
			decisions := json.NewDecoder(bytes.NewReader(output))
			for _, command := range commands {
				var decision effect.Decision
				if err := decisions.Decode(&decision); err != nil || decision.Verdict.String() != want {
					t.Errorf("%s: %q: got %v, want %s (%v)", filepath.Base(file), command, decision.Verdict, want, err)
				}
			}
		}
	}
}
