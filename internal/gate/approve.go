package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate/approvals"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

// PersonalDirs is for what only a person may do. The policy denies such commands
// and the sandbox hides their files; this check also stops a script that runs
// with no sandbox, though not one that sets out to get round it.
func PersonalDirs(env []string) (locations.Dirs, error) {
	if environ.Get(env, InsideVariable) != "" {
		return locations.Dirs{}, errors.New("a command that gatekeeper runs can't do this: ask the user to, in a terminal of their own")
	}
	return locations.For(env)
}

// RecordChange notes in the audit log that a person is about to change what is allowed.
// It fails for a command that gatekeeper runs.
func (g *Gate) RecordChange(env []string, tool, act string) error {
	dirs, err := PersonalDirs(env)
	if err != nil {
		return err
	}
	return g.recordAct(dirs, tool, Sanitize(env, act), effect.Allow)
}

func findWaiting(env []string, id string) (locations.Dirs, approvals.Request, error) {
	dirs, err := PersonalDirs(env)
	if err != nil {
		return dirs, approvals.Request{}, err
	}
	request, err := approvals.In(dirs.State).Find(id)
	return dirs, request, err
}

// Approve lets a waiting request through for a span of time or, if that is 0, once.
func (g *Gate) Approve(env []string, id string, span time.Duration) (approvals.Request, error) {
	dirs, request, err := findWaiting(env, id)
	if err != nil {
		return request, err
	}
	act := "approve " + id
	if span > 0 {
		act += " --for " + span.String()
	}
	if err := g.recordAct(dirs, "approve", act, effect.Allow); err != nil {
		return request, err
	}
	return request, approvals.In(dirs.State).Approve(id, span)
}

// Reject drops a waiting request.
func (g *Gate) Reject(env []string, id string) error {
	dirs, _, err := findWaiting(env, id)
	if err != nil {
		return err
	}
	return errors.Join(approvals.In(dirs.State).Dismiss(id), g.recordAct(dirs, "approve", "approve "+id+" --reject", effect.Deny))
}

// ApproveAlways hands a waiting request to save, which is to make it allowed from now on,
// and then takes it off the list.
func (g *Gate) ApproveAlways(
	ctx context.Context, env []string, id string, save func(request Request, workspace string) error,
) (err error) {
	defer settle(env, &err)
	dirs, waiting, err := findWaiting(env, id)
	if err != nil {
		return err
	}
	var request Request
	if json.Unmarshal(waiting.Again, &request) != nil {
		return errors.New("no rule can be made from this request: approve it once or --for a while, or edit the policy")
	}
	request.Env = env
	ruling, err := g.Check(ctx, request)
	if err != nil {
		return err
	}
	if !waiting.Scope.Covers(ruling.scope()) {
		return fmt.Errorf("request %s now does more than it did when it was made: have it asked again", id)
	}
	if err := g.recordAct(dirs, "approve", "approve "+id+" --always", effect.Allow); err != nil {
		return err
	}
	if err := save(request, ruling.Workspace); err != nil {
		return err
	}
	return approvals.In(dirs.State).Dismiss(id)
}

// again is the request as ApproveAlways needs it, or nil where a rule couldn't
// cover it or a secret would be stored.
func (r *Ruling) again() json.RawMessage {
	request, extra := r.request, r.request.Extra
	if summary := request.summary(); r.Mask(summary) != summary || request.MCP != nil ||
		extra.Unconfined || len(extra.Read)+len(extra.Write)+len(extra.Hosts)+len(extra.Ports) > 0 {
		return nil
	}
	request.Env, request.Files = nil, slices.Clone(request.Files)
	for i := range request.Files {
		request.Files[i].Content = ""
	}
	encoded, _ := json.Marshal(request)
	return encoded
}

// ConnectTo is the effect of reaching a host, or a host and port.
func ConnectTo(address string) effect.Effect { return connectTo(address) }
