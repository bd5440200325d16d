package hook

import (
	"fmt"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// An adapter knows one agent's hook contract.
type adapter struct {
	name string
	// decode fills in the call from its payload.
	decode func(c *call, payload object) error
	// asking says how an ask reaches a person.
	asking func(c *call) gate.Asking
	// before and after make the reply, as a value for JSON. Nil prints nothing.
	before func(c *call, a answer) any
	after  func(c *call, r result) any
	// An MCP tool's name is mcpPrefix, the server, mcpGlue and the tool.
	mcpPrefix, mcpGlue string
	// notes are patterns, in the agent's own folder, for its plans, memories and saved output.
	notes []string
}

func adapterFor(name string) *adapter {
	switch name {
	case "claude-code":
		return claudeCode()
	case "codex":
		return codex()
	case "gemini":
		return gemini()
	case "copilot":
		return copilot()
	case "opencode":
		return openCode()
	case "cursor":
		return cursor()
	}
	return nil
}

// A call is one use of an agent's tool, in terms that all agents share.
type call struct {
	client.HookCall
	agent *adapter
	// finished is set where the tool has run, and output is what it returned.
	finished bool
	output   any
	// prompting is set where Claude Code is about to show its own prompt.
	prompting bool

	session  string
	id, tool string
	class    class
	input    object
	// server is an MCP tool's server, and servers are all that the agent has, where it says so.
	server  string
	servers []string
	// dir is where the tool works, and root is where the agent started.
	dir, root string
	// mode is Claude Code's permission mode, and profile is OpenCode's current agent.
	mode, profile string
	background    bool
	// lostDir is the agent's directory if that has been removed. Then dir is root.
	lostDir string
}

func decode(hook client.HookCall) (*call, error) {
	c := &call{HookCall: hook}
	if len(hook.Args) == 1 {
		c.agent = adapterFor(hook.Args[0])
	}
	if c.agent == nil {
		return nil, fmt.Errorf("hook takes the name of one agent: %s", strings.Join(install.Names(), ", "))
	}
	payload, err := parsePayload(hook.Payload)
	if err != nil {
		return nil, err
	}
	c.agent = trueCaller(c.agent, payload)
	if err := c.agent.decode(c, payload); err != nil {
		return nil, err
	}
	if c.tool == "" {
		return nil, fmt.Errorf("the payload names no tool, so it is not one of %s's", c.agent.name)
	}
	return c, nil
}

func (c *call) request() gate.Request {
	return gate.Request{Dir: c.dir, Workspace: c.root, Env: c.Env, Agent: c.agent.name, Tool: c.tool, Call: c.id}
}
