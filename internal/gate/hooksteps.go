package gate

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
)

// hookPatience is how long a hook waits for a checkpoint. Agents take a hook that times out for consent.
const hookPatience = 2 * time.Second

// stepForHook makes the checkpoint for a call that the agent will carry out, and returns its step, or 0.
// A command's run makes its own, unless the agent's sandbox shuts it out of the store.
func (g *Gate) stepForHook(ctx context.Context, r *Ruling, asking Asking) (id int64, err error) {
	if r.Verdict == effect.Deny || r.Verdict == effect.Ask && asking != AgentAsks {
		return g.noteRefusal(r), nil
	}
	trees := r.treesAtRisk()
	if g.options.Resident && r.keepsCheckpoints() && len(trees) == 0 && r.Policy.Preset != "readonly" {
		// Agents read before they write, which is time for the first copy.
		store, release := g.openStore(r, r.Workspace)
		store.warmed.Do(func() { go g.warm(store) })
		release()
	}
	ctx, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	for _, tree := range trees {
		announced, err := g.announceStep(ctx, r, tree)
		switch {
		case err == nil && tree == r.Workspace:
			id = announced
		case err == nil || r.request.isCommand() && !r.request.Uncontained:
		case errors.Is(err, context.DeadlineExceeded):
			return 0, errors.New("the workspace is still being copied for undo: give the same call again shortly")
		default:
			return 0, withWaysOut(err)
		}
	}
	if r.request.isCommand() {
		return 0, nil // the run's record names the step
	}
	return id, nil
}

func (g *Gate) announceStep(ctx context.Context, r *Ruling, tree string) (id int64, err error) {
	store, release := g.openStore(r, tree)
	defer release()
	if r.request.isCommand() && r.Verdict == effect.Ask {
		// It may never run, and what the user does instead must not pass for its work.
		err = store.Hold(ctx)
	} else {
		id, err = store.Announce(ctx, g.startOf(r, tree, r.Mask))
	}
	if g.options.Resident && checkpoint.Behind(r.site.dirs.State, tree) {
		go g.warm(store)
	}
	return id, err
}

// Finished tells the history that an agent's tool has run, and returns what the agent should be told of it, or "".
// Where no hook comes after a tool, the next checkpoint closes its step.
func (g *Gate) Finished(ctx context.Context, request Request) (note string, err error) {
	defer settle(request.Env, &err)
	ruling, err := g.Check(ctx, request)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	var notes []string
	for _, tree := range ruling.treesAtRisk() {
		store, release := g.openStore(ruling, tree)
		id, loss, err := store.Finish(ctx, request.stepKey())
		if release(); err != nil {
			return "", err
		}
		for _, note := range ruling.explainLoss(loss, tree, id) {
			notes = append(notes, "gatekeeper: "+ruling.Printable(note))
		}
	}
	return strings.Join(notes, "\n"), nil
}
