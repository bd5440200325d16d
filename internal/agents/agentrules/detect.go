package agentrules

import (
	"path/filepath"
	"slices"
	"strings"
)

// withoutComments drops blank lines, and those that are comments in any of the formats.
func withoutComments(text string) string {
	var code strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !strings.HasPrefix(line, "//") {
			code.WriteString(line + "\n")
		}
	}
	return code.String()
}

func callsCodex(code string) bool {
	for line := range strings.Lines(code) {
		name, _, isCall := strings.Cut(strings.TrimPrefix(line, "["), "(")
		if name = strings.TrimSpace(name); isCall && (name == "prefix_rule" || name == "network_rule" || name == "host_executable") {
			return true
		}
	}
	return false
}

func agentByPath(path string) Agent {
	folder, name := filepath.Base(filepath.Dir(path)), filepath.Base(path)
	switch {
	case strings.HasPrefix(name, "opencode.") || folder == "opencode":
		return OpenCode
	case folder == ".cursor" || name == "cli-config.json":
		return Cursor
	case folder == ".gemini":
		return Gemini
	case folder == ".claude":
		return Claude
	}
	return ""
}

// agentByKeys tells whose JSON this is. The hint, from its path, settles what the keys leave open.
func agentByKeys(root *node, hint Agent) Agent {
	permissions, schema := root.get("permissions"), root.get("$schema").string()
	var entries []*node
	for _, list := range permissions.members() {
		entries = append(entries, list.children...)
	}
	uses := func(tools ...string) bool {
		return slices.ContainsFunc(entries, func(n *node) bool {
			return slices.ContainsFunc(tools, func(tool string) bool { return strings.HasPrefix(n.text, tool) })
		})
	}
	switch {
	case uses("Bash", "Edit", "mcp__"):
		return Claude
	case uses("Shell(", "Mcp(") && hint != Claude, root.hasAny("terminalAllowlist", "mcpAllowlist"):
		return Cursor
	case permissions != nil && (hint == Cursor || hint == "" && root.hasAny("version", "editor", "approvalMode")):
		return Cursor
	case permissions != nil:
		return Claude
	case hint != "" && root.get("permission") == nil:
		return hint
	case root.get("permission") != nil, strings.Contains(schema, "opencode"), root.hasAny("provider", "small_model", "plugin"), len(root.get("agent").members()) > 0:
		return OpenCode
	case root.get("tools").hasAny("allowed", "exclude", "core"), root.hasAny("general", "security", "ui"), strings.Contains(schema, "gemini"):
		return Gemini
	case root.hasAny("hooks", "env", "model", "statusLine", "enabledPlugins", "sandbox", "defaultMode", "enableAllProjectMcpServers", "includeCoAuthoredBy"), strings.Contains(schema, "claude"):
		return Claude
	}
	return ""
}
