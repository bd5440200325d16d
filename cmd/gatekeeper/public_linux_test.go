package main

import (
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestPublicKeysAndAnAgentsMemoryOpenAlone(t *testing.T) {
	testbed.NeedPrograms(t, "perl")
	files := map[string]string{
		"~/.ssh/id.pub": "public\n", "~/.ssh/id": "closed\n", "~/.ssh/dir.pub/id": "closed\n",
		"~/.claude/projects/app/memory/MEMORY.md": "remembered\n", "~/.claude/history.jsonl": "closed\n",
		"~/.claude/.credentials.json": "closed\n", "~/.codex/sessions/a.jsonl": "said\n", "~/.codex/auth.json": "closed\n",
		// It tries the neighbours of the file that it is given.
		"show.pl": `for ($ARGV[0], map "$ENV{HOME}/$_", qw(.ssh/id .ssh/dir.pub/id .claude/history.jsonl
			.claude/.credentials.json .codex/auth.json)) { print <F> if open(F, "<", $_) }`,
	}
	bothWays(t, files, func(t *testing.T, bed *clitest.Bed) {
		for command, want := range map[string]string{
			"cat ~/.ssh/id.pub": "public\n", "perl show.pl ~/.ssh/id.pub": "public\n",
			"grep -rh . ~/.claude/projects": "remembered\n", "cat ~/.claude/projects/*/memory/*.md": "remembered\n",
			"perl show.pl ~/.codex/sessions/a.jsonl": "said\n",
		} {
			if got := bed.Gatekeeper("run", "--", command); got.Stdout != want || got.Exit != 0 {
				t.Errorf("%s: want %q, got %+v", command, want, got)
			}
		}
		_ = os.Symlink("id", bed.Path("~/.ssh/link.pub"))
		for _, command := range []string{"cat ~/.ssh/link.pub", "grep -r . ~/.ssh/dir.pub", "echo >> ~/.ssh/id.pub"} {
			if got := bed.Gatekeeper("run", "--", command); got.Exit == 0 || !strings.Contains(got.Stderr, "credentials") {
				t.Errorf("%s: got %+v", command, got)
			}
		}
	})
}
