package agentrules

import (
	"slices"
	"strings"
)

// IsOwnVariable reports whether a variable in an agent's settings configures the agent, and not its commands.
func IsOwnVariable(name string) bool {
	return slices.ContainsFunc([]string{
		"CLAUDE_", "ANTHROPIC_", "DISABLE_", "ENABLE_", "BASH_DEFAULT_", "BASH_MAX_", "MAX_MCP_", "MAX_THINKING_", "MCP_",
		"OTEL_", "API_TIMEOUT_", "USE_BUILTIN_", "VERTEX_REGION_",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
