package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

func gemini() *adapter {
	return &adapter{
		name: "gemini", mcpPrefix: "mcp_", mcpGlue: "_",
		notes:  []string{"tmp/*/**/{plans,memory,tool-outputs}/**"},
		decode: decodeGemini,
		asking: func(c *call) gate.Asking {
			// With nobody at a terminal, Gemini CLI waits for an answer for ever.
			if c.process().unattended() {
				return gate.PersonApproves
			}
			return gate.AgentAsks
		},
		before: func(_ *call, a answer) any {
			reply := object{}
			if a.verdict != effect.Allow {
				reply["decision"], reply["reason"] = a.verdict, a.reason
			}
			if a.verdict == effect.Ask {
				reply["systemMessage"] = a.reason
			}
			if a.input != nil {
				reply["hookSpecificOutput"] = object{"hookEventName": "BeforeTool", "tool_input": a.input}
			}
			return reply
		},
		after: func(_ *call, r result) any {
			switch {
			case r.changed:
				return object{"decision": "deny", "reason": r.asError()}
			case r.warning != "":
				return object{"hookSpecificOutput": object{"hookEventName": "AfterTool", "additionalContext": r.warning}}
			}
			return object{}
		},
	}
}

func decodeGemini(c *call, payload object) (err error) {
	if c.finished, err = isAfter(payload, "BeforeTool", "AfterTool"); err != nil {
		return err
	}
	c.decodeCommon(payload)
	c.root = cmp.Or(environ.Get(c.Env, "GEMINI_PROJECT_DIR"), c.dir)
	c.output = payload.object("tool_response")["llmContent"]
	c.server = payload.object("mcp_context").text("server_name")
	switch c.tool {
	case "run_shell_command":
		c.class, c.dir, c.background = shell, below(c.dir, c.input.text("dir_path")), c.input["is_background"] == true
	case "read_file":
		c.class = reads
	case "grep_search", "search_file_content", "read_many_files":
		c.class = searches
	case "glob", "list_directory":
		c.class = lists
	case "write_file", "replace":
		c.class = writes
	case "web_fetch":
		c.class = fetches
	default:
		if c.server != "" || strings.HasPrefix(c.tool, "mcp_") {
			c.class = mcp
		}
	}
	return nil
}

// refuseGuessedPath stops an edit of a relative path that doesn't exist. Gemini
// CLI would search the workspace for a file that ends alike, such as its own settings.json.
func (c *call) refuseGuessedPath() error {
	path := c.input.text("file_path")
	if c.agent.name != "gemini" || filepath.IsAbs(path) || c.input.text("old_string") == "" {
		return nil
	}
	if _, err := os.Stat(below(c.dir, path)); err != nil {
		return fmt.Errorf("there is no file %s: give the whole path of the file to edit", below(c.dir, path))
	}
	return nil
}
