package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/agents/hook"
	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

func newHookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hook AGENT",
		Short: "Answer an agent's hook, on standard input and output",
		Long: `Answer an agent's hook. Agents call this once install has set them up.

Before a tool runs, judge the call, and rewrite a command to gatekeeper run.
After a file, fetch or MCP tool, redact its output. Input that can't be read
ends in exit status 2, which every agent takes for a refusal.

Agents: ` + strings.Join(install.Names(), ", ") + ".",
		Args:      cobra.ExactArgs(1),
		ValidArgs: install.Names(),
		RunE:      func(_ *cobra.Command, args []string) error { return exitStatus(runHook(args)) },
	}
}

func answerHook(ctx context.Context, g *gate.Gate, call client.HookCall) client.HookAnswer {
	return hook.Answer(ctx, g, call)
}
