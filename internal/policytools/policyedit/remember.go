package policyedit

import (
	"bytes"
	"context"
	"fmt"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

// ApproveAlways saves the short rules that allow a waiting request and its like.
func ApproveAlways(ctx context.Context, g *gate.Gate, env []string, id string) (saved []Draft, file string, err error) {
	err = g.ApproveAlways(ctx, env, id, func(request gate.Request, workspace string) (err error) {
		saved, file, err = Remember(request, workspace)
		return err
	})
	return saved, file, err
}

// Remember adds to the user's policy the short rules that allow a request in this
// workspace from now on, and returns them with the file's name. If they would
// not have that result, it changes nothing and says why.
func Remember(request gate.Request, workspace string) (saved []Draft, file string, err error) {
	dirs, err := locations.For(request.Env)
	if err != nil {
		return nil, "", err
	}
	err = atomicfile.Update(dirs.UserPolicy, func(old []byte) ([]byte, error) {
		sources := policies.Sources{Env: request.Env, Workspace: workspace, UserText: Append(old, "")}
		before, err := checkUnder(sources, request)
		if err != nil {
			return nil, err
		}
		if saved, err = Drafts(before.Line, before.Unredacted()); err != nil {
			return nil, err
		}
		for i := range saved {
			saved[i].Project = workspace
			sources.UserText = Append(sources.UserText, "# Saved by `gatekeeper approve --always`.\n"+saved[i].TOML())
		}
		after, err := checkUnder(sources, request)
		if err != nil {
			return nil, err
		}
		if after.Verdict != effect.Allow {
			left := after.Reasons[0]
			return nil, fmt.Errorf("no short rule would allow this: %s (%s:%d)", left.Message, left.File, left.Line)
		}
		return sources.UserText, nil
	})
	if err != nil {
		return nil, "", err
	}
	return saved, dirs.UserPolicy, nil
}

func checkUnder(sources policies.Sources, request gate.Request) (*gate.Ruling, error) {
	trial, err := gate.NewTrial(gate.Scenario{Sources: sources})
	if err != nil {
		return nil, err
	}
	return trial.Check(request)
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
