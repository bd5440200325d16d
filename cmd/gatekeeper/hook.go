package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gatekeeper/gatekeeper/internal/client"
	"github.com/gatekeeper/gatekeeper/internal/gate"
)

func newHookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hook AGENT",
		Short: "Answer an agent's pre-execution hook",
		RunE:  func(_ *cobra.Command, args []string) error { return exitStatus(runHook(args)) },
	}
}

func answerHook(context.Context, *gate.Gate, client.HookCall) client.HookAnswer {
	return client.HookAnswer{Stderr: "gatekeeper: this build knows no agent\n", Exit: 2}
}
