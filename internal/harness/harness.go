// Package harness answers the agents' hooks.
//
// An adapter turns one agent's payload into a call, and an answer into the reply
// that this agent honours. All between is shared, and is in this file.
package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/client"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/harness/setup"
	"github.com/gatekeeper/gatekeeper/internal/report"
)

// exitRefused, with a message on stderr, stops the tool in every agent.
const exitRefused = 2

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

// An answer is the verdict on a call that is yet to run. The zero answer denies.
type answer struct {
	verdict effect.Verdict
	// vouches is set where an Allow may spare the agent's own prompt.
	vouches bool
	reason  string
	// input, if set, replaces the tool's whole input.
	input object
}

// Answer replies to one call of a hook. It reads nothing of this process's own
// environment, and whatever goes wrong, it refuses before ctx ends.
func Answer(ctx context.Context, g *gate.Gate, hook client.HookCall) client.HookAnswer {
	done := make(chan client.HookAnswer, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- refusal(hook, fmt.Errorf("internal error (please report it): %v", cause))
			}
		}()
		done <- reply(ctx, g, hook)
	}()
	select {
	case reply := <-done:
		return reply
	case <-ctx.Done():
		return refusal(hook, errors.New("the decision took too long"))
	}
}

func refusal(hook client.HookCall, err error) client.HookAnswer {
	return client.HookAnswer{Stderr: "gatekeeper: " + gate.Sanitize(hook.Env, err.Error()) + "\n", Exit: exitRefused}
}

func reply(ctx context.Context, g *gate.Gate, hook client.HookCall) client.HookAnswer {
	c, err := decode(hook)
	if err != nil {
		return refusal(hook, err)
	}
	if c.finished {
		return client.HookAnswer{Stdout: encode(c.agent.after(c, c.redactOutput(g)))}
	}
	if c.prompting {
		return client.HookAnswer{Stdout: encode(c.answerPrompt(ctx, g))}
	}
	a, err := c.judge(ctx, g)
	if err != nil {
		a = answer{reason: "gatekeeper could not judge this call, so it is refused: " + gate.Sanitize(c.Env, err.Error())}
	}
	return client.HookAnswer{Stdout: encode(c.agent.before(c, a))}
}

func decode(hook client.HookCall) (*call, error) {
	c := &call{HookCall: hook}
	if len(hook.Args) == 1 {
		c.agent = adapterFor(hook.Args[0])
	}
	if c.agent == nil {
		return nil, fmt.Errorf("hook takes the name of one agent: %s", strings.Join(setup.Names(), ", "))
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

// judge decides on a call that is yet to run, and wraps it if it is a command.
func (c *call) judge(ctx context.Context, g *gate.Gate) (answer, error) {
	rule := c.ruleOnTool
	if c.class == shell {
		rule = c.ruleOnCommand
	}
	ruling, run, err := rule(ctx, g)
	if err != nil || ruling == nil {
		return answer{verdict: effect.Allow}, err
	}
	if c.lostDir != "" && !strings.HasPrefix(c.lostDir, c.root+"/") {
		ruling.Tighten(effect.Reason{Verdict: effect.Ask, Rule: "directory",
			Message: fmt.Sprintf("the directory %s is missing, so the call was judged in %s", c.lostDir, c.root)})
	}
	asking := gate.NobodyAsks
	if ruling.Verdict == effect.Ask {
		asking = c.agent.asking(c)
	}
	if err := g.Admit(ctx, ruling, asking); err != nil {
		return answer{}, err
	}
	a := answer{verdict: ruling.Verdict, reason: explain(ruling, run)}
	// A file tool that passes is still the agent's to ask about, by its own mode and rules.
	a.vouches = run != nil || c.class == mcp && !ruling.NoOpinion && c.mode != planMode
	if run != nil && a.verdict != effect.Deny {
		run.Ticket = ruling.Ticket
		a.input = c.input.with("command", c.wrap(*run))
	}
	return a, nil
}

func (c *call) request() gate.Request {
	return gate.Request{Dir: c.dir, Workspace: c.root, Env: c.Env, Agent: c.agent.name, Tool: c.tool, Call: c.id}
}

// explain is for the model after a deny, and for the person at an ask, whose
// prompt otherwise shows only the wrapped command.
func explain(ruling *gate.Ruling, run *client.RunOptions) string {
	switch ruling.Verdict {
	case effect.Allow:
		return "gatekeeper allows this"
	case effect.Deny:
		return "gatekeeper refused this.\n" + report.Plain(ruling.Decision)
	}
	// Advice is written for the model.
	asked := effect.Decision{Reasons: slices.Clone(ruling.Reasons)}
	for i := range asked.Reasons {
		asked.Reasons[i].Advice = ""
	}
	if run == nil {
		return "gatekeeper needs your approval.\n" + report.Plain(asked)
	}
	granted := report.Grant(ruling.Grant)
	if !ruling.Contained {
		granted = "everything: this machine has no sandbox"
	}
	return fmt.Sprintf("gatekeeper needs your approval for: %s\n%s\nIf approved, it gets: %s",
		ruling.Printable(run.Command), report.Plain(asked), granted)
}
