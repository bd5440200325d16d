package hook

import (
	"context"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/gate"
)

func (c *call) ruleOnMCP(ctx context.Context, g *gate.Gate) (*gate.Ruling, error) {
	request := c.request()
	servers := c.servers
	if c.server != "" {
		servers = []string{c.server}
	}
	request.MCP = c.splitMCP(servers)
	ruling, err := c.check(ctx, g, request)
	if err != nil || c.server != "" {
		return ruling, err
	}
	// The policy may know the server by a name that was mangled, or that the agent didn't give.
	if better := c.splitMCP(slices.Concat(ruling.Policy.MCPServers(), servers)); *better != *request.MCP {
		request.MCP = better
		return c.check(ctx, g, request)
	}
	return ruling, nil
}

// splitMCP parts a tool's name into server and tool. Agents glue them together
// with characters that both may hold, so the longest known server that fits wins.
func (c *call) splitMCP(servers []string) *gate.MCPCall {
	prefix, glue := c.agent.mcpPrefix, c.agent.mcpGlue
	name := strings.TrimPrefix(c.tool, prefix)
	split := &gate.MCPCall{Server: c.server, Tool: name, Arguments: strings.TrimSpace(encode(c.input))}
	if server, tool, found := strings.Cut(name, glue); found && c.server == "" {
		split.Server, split.Tool = server, tool
	}
	longest := 0
	for _, server := range servers {
		start := len(server) + len(glue)
		if len(server) > longest && len(name) > start && mangle(name[:len(server)]) == mangle(server) && name[len(server):start] == glue {
			longest, split.Server, split.Tool = len(server), server, name[start:]
		}
	}
	return split
}

func mangle(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}
