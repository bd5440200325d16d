package hook

import (
	"cmp"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
)

func codex() *adapter {
	return &adapter{
		name: "codex", mcpPrefix: "mcp__", mcpGlue: "__",
		decode: decodeCodex,
		// Codex takes an ask for a failed hook, and runs the command.
		asking: personApproves,
		before: func(_ *call, a answer) any {
			if a.verdict == effect.Allow && a.input == nil {
				return nil
			}
			return preToolUse(a)
		},
		after: func(_ *call, r result) any {
			switch {
			case r.changed:
				return object{"decision": "block", "reason": r.asError()}
			case r.warning != "":
				return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "additionalContext": r.warning}}
			}
			return nil
		},
	}
}

func personApproves(*call) gate.Asking { return gate.PersonApproves }

func decodeCodex(c *call, payload object) (err error) {
	c.finished, err = isAfter(payload, "PreToolUse", "PostToolUse")
	c.decodeCommon(payload)
	// The model chooses the payload's directory, but hooks start in the session's.
	c.root = cmp.Or(c.Dir, c.dir)
	if dir, patch, ok := patchInCommand(c.input.text("command")); ok && c.tool == "Bash" {
		c.tool, c.dir, c.input = "apply_patch", below(c.dir, dir), object{"patch": patch}
	}
	switch {
	case c.tool == "Bash":
		c.class = shell
	case c.tool == "apply_patch":
		// A patch in a command comes twice under two ids, and one approval must cover both.
		c.class, c.id = patches, ""
	case c.tool == "view_image":
		c.class = reads
	case c.tool == "read_mcp_resource":
		c.class, c.server = mcp, c.input.text("server")
	case strings.HasPrefix(c.tool, "mcp__"):
		c.class = mcp
	}
	return err
}
