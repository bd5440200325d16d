package policyedit

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

// ApproveAlways saves what allows a waiting request and its like in its project, and says what it saved.
func ApproveAlways(ctx context.Context, out io.Writer, g *gate.Gate, env []string, id string) error {
	always, err := g.ApproveAlways(ctx, env, id, func(answers []allowance.Answer) error {
		var wanted []allowance.Allowance
		for _, answer := range answers {
			answer.Note = "approve --always"
			wanted = append(wanted, answer.Allowance)
		}
		saved, file, err := Allow(g, policies.Sources{Env: env, Workspace: wanted[0].Project}, wanted...)
		if err == nil {
			PrintSaved(out, env, saved, file)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, answer := range always.Saves {
		if answer.Wide != "" {
			fmt.Fprintf(out, "warning: %s is wide: %s\n", answer.Key(), answer.Wide)
		}
	}
	for _, reason := range always.Again {
		fmt.Fprintf(out, "approved once, since it needs a look each time: %s\n", reason)
	}
	return nil
}

// Append adds tables to the text of a policy, which is nil if there is none yet.
func Append(policy []byte, tables string) []byte {
	if policy == nil {
		policy = []byte("version = 1\n")
	}
	policy = bytes.Clone(tomldoc.ToUTF8(policy))
	if tables == "" {
		return policy
	}
	more := []byte("\n" + tables)
	if !bytes.HasSuffix(policy, []byte("\n")) {
		more = append([]byte("\n"), more...)
	}
	if bytes.Contains(policy, []byte("\r\n")) {
		more = bytes.ReplaceAll(more, []byte("\n"), []byte("\r\n"))
	}
	return append(policy, more...)
}
