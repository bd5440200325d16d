package main

import (
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

func TestTheReadmesRefusalIsReal(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, sample, _ := strings.Cut(string(readme), "```console\n$ ")
	sample, _, _ = strings.Cut(sample, "```")
	command, want, _ := strings.Cut(sample, "\n")
	bed := clitest.NewBed(t, map[string]string{"package.json": `{"scripts": {"prelint": "git reset --hard", "lint": "true"}}`})
	if got := strings.ReplaceAll(bed.Shell(command+" || true"), bed.Home, "/home/me"); got != want {
		t.Errorf("the README shows\n%s\nbut gatekeeper prints\n%s", want, got)
	}
}
