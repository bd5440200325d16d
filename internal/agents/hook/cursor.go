package hook

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// cursor follows Cursor's documentation, and has not been tried with Cursor.
func cursor() *adapter {
	return &adapter{
		name: "cursor", mcpPrefix: "MCP:", mcpGlue: ":",
		notes:  []string{"plans/**", "projects/*/{terminals,agent-tools,mcps}/**"},
		decode: decodeCursor,
		// The only event that can wrap a command doesn't enforce an ask.
		asking: personApproves,
		before: func(_ *call, a answer) any {
			switch {
			case a.verdict != effect.Allow:
				return object{"permission": effect.Deny, "user_message": a.reason, "agent_message": a.reason}
			case a.input != nil:
				return object{"permission": effect.Allow, "updated_input": a.input}
			}
			return object{}
		},
		after: func(c *call, r result) any {
			reply := object{}
			if r.changed && c.class == mcp {
				reply["updated_mcp_tool_output"] = r.output
			}
			if r.warning != "" {
				reply["additional_context"] = r.warning
			}
			return reply
		},
	}
}

func decodeCursor(c *call, payload object) (err error) {
	c.decodeCommon(payload)
	c.input, c.output = toolInput(payload["tool_input"]), payload["tool_output"]
	if output := toolInput(c.output); output["input"] == nil {
		c.output = map[string]any(output)
	}
	roots := payload.texts("workspace_roots")
	c.root = cmp.Or(append(roots, c.dir)...)
	c.dir = cmp.Or(c.dir, c.root)
	if payload.text("hook_event_name") == "beforeMCPExecution" {
		c.class, c.server = mcp, c.cursorServer(payload)
		return nil
	}
	c.finished, err = isAfter(payload, "preToolUse", "postToolUse")
	switch {
	case c.tool == "Shell":
		c.class, c.dir = shell, below(c.dir, c.input.text("working_directory"))
	case c.tool == "Delete":
		c.class = deletes
	case c.tool == "StrReplace":
		c.class = writes
	case strings.HasPrefix(c.tool, "MCP:") && c.finished:
		// Beforehand it is judged in beforeMCPExecution, which says whose tool it is.
		c.class = mcp
	default:
		c.class = claudeClass(c.tool)
	}
	// Of several open folders, the call belongs to the one that it is in.
	for _, root := range roots {
		for _, path := range append(c.input.texts("file_path", "path"), "") {
			if beneath.Is(below(c.dir, path), root) && (path != "" || c.class == shell) {
				c.root = root
			}
		}
	}
	return err
}

// cursorServer finds a server's name by its address or command, which is all that the payload gives.
func (c *call) cursorServer(payload object) string {
	given := cmp.Or(payload.text("url"), payload.text("command"))
	servers := mcpServersIn(filepath.Join(c.ownFolder(), "mcp.json"), filepath.Join(c.root, ".cursor", "mcp.json"))
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if strings.Join(servers.object(name).texts("url", "command", "args"), " ") == given {
			return name
		}
	}
	return given
}
