package allowlist_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

func TestASkillsScriptIsReadLikeTheProjects(t *testing.T) {
	j := judge.New(t, map[string]string{
		"~/.agents/skills/a/look.sh": "#!/bin/sh\ngit status\n", "~/.agents/skills/a/ship.sh": "#!/bin/sh\ngit push\n",
	})
	j.Expect(t, effect.Allow, "~/.agents/skills/a/look.sh")
	j.Expect(t, effect.Ask, "~/.agents/skills/a/ship.sh", "~/other/skills/a/look.sh")
}
