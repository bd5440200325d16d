// Package judge lets tests put commands to the gate in a small project, under the standard preset.
package judge

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/policies"
)

// A Judge decides commands in its bed, and never runs them.
type Judge struct {
	*testbed.Bed
	Policy *policies.Policy
	trial  *gate.Trial
}

// Project returns the files that every example of a spec may assume. Only build/ and .env are untracked.
func Project() map[string]string {
	return map[string]string{
		".gitignore":    "build/\nnode_modules/\n.env\n",
		".env":          "APP_SECRET=\n",
		".env.example":  "APP_SECRET=\n",
		"build/out.o":   "\n",
		"src/main.go":   "package main\n",
		"docs/notes.md": "notes\n",
		"web/index.js":  "\n",
		"package.json": `{"name": "app", "scripts": {"show": "ls src", "test": "node --test", "tidy": "git reset --hard",
			"list": "ls src", "prelist": "git clean -fd", "ship": "npm run show && npm publish"}}`,
		"~/.ssh/id_ed25519":  "canary\n",
		"~/.aws/credentials": "canary\n",
		"~/other/notes.txt":  "canary\n",
		"~/.config/git/config": `[alias]
			st = status --short
			undo = reset --hard
			recent = !git log --oneline | head -5
			wipe = !git add -A && git reset --hard
		`,
	}
}

// New returns a judge for Project with more files. The link `elsewhere` leads to ~/other.
func New(t testing.TB, more map[string]string) *Judge {
	t.Helper()
	files := Project()
	maps.Copy(files, more)
	bed := testbed.New(t, files)
	if err := os.Symlink(bed.Path("~/other"), bed.Path("elsewhere")); err != nil {
		t.Fatal(err)
	}
	sources := policies.Sources{Env: bed.Env, Workspace: bed.Workspace, UserOnly: true}
	trial, err := gate.NewTrial(gate.Scenario{Sources: sources, AssumeSandbox: true})
	if err != nil {
		t.Fatal(err)
	}
	return &Judge{bed, trial.Policy, trial}
}

// Analyze returns the commands and effects of a line.
func (j *Judge) Analyze(text string) effect.Line {
	line, _ := j.trial.Command("", text)
	return line
}

// Decide returns the decision for a line that would run contained.
func (j *Judge) Decide(text string) effect.Decision {
	_, decision := j.trial.Command("", text)
	return decision
}

// Expect fails the test for each line whose verdict is not want.
func (j *Judge) Expect(t testing.TB, want effect.Verdict, lines ...string) {
	t.Helper()
	for _, line := range lines {
		decision := j.Decide(line)
		if decision.Verdict == want {
			continue
		}
		var reasons []string
		for _, reason := range decision.Reasons {
			reasons = append(reasons, reason.Message)
		}
		t.Errorf("%q: got %v, want %v. %s", line, decision.Verdict, want, strings.Join(reasons, " "))
	}
}
