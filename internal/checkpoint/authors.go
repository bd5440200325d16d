package checkpoint

import (
	"cmp"
	"slices"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
)

const (
	// announcedFor is how long an announced step waits for its changes. A person may have to approve it first.
	announcedFor = 15 * time.Minute
	// Where no end is seen, a file that was written later than this is not taken for the step's work.
	toolTakes, commandTakes = 30 * time.Second, 15 * time.Minute
)

// authors decides, for one capture, which step gets each change. The file system doesn't say who wrote a file,
// so where several could have, the steps are marked as overlapped.
type authors struct {
	store *Store
	// ending is the step whose end is being captured, and next the one that is about to start.
	ending *openStep
	next   *Start
	// only, if set, holds all the paths that ending has changed.
	only map[string]bool
	// closed maps the folders that an undo has made readable again to the steps that had closed them.
	// What turns out to have changed in them is those steps' work, and sets revealed.
	closed   map[string]int64
	revealed bool
	// tools and commands are the open steps, likeliest first.
	tools, commands []*openStep
	attended        map[int64]bool
	// keepOpen is for a capture that is no sign that an announced step is over.
	keepOpen bool

	outside           *openStep
	outsideOverlapped bool
	// unsaved are the steps that the next commit has to write.
	unsaved []*openStep
}

func (s *Store) newAuthors(ending *openStep) *authors {
	a := &authors{store: s, ending: ending, attended: map[int64]bool{}}
	for _, step := range s.open {
		if a.attended[step.ID] = step == ending || s.attended(step); step.Kind == Tool {
			a.tools = append(a.tools, step)
		} else {
			a.commands = append(a.commands, step)
		}
	}
	rank := func(step *openStep) int {
		switch {
		case step == ending:
			return 0
		case a.attended[step.ID]:
			return 1
		case step.Open.Owner != "":
			return 2
		}
		return 3
	}
	for _, steps := range [...][]*openStep{a.tools, a.commands} {
		slices.SortFunc(steps, func(x, y *openStep) int { return cmp.Or(rank(x)-rank(y), cmp.Compare(y.ID, x.ID)) })
	}
	return a
}

// exempt says that an announced step has not started.
func (a *authors) exempt(step *openStep) {
	a.commands = slices.DeleteFunc(a.commands, func(other *openStep) bool { return other == step })
}

// claims also holds for the folders that were made for a claimed path.
func (o *opening) claims(c Change) bool {
	return slices.ContainsFunc(o.Claims, func(claim string) bool {
		return within(c.Path, claim) || within(claim, c.Path) && !c.Before.Exists() && c.Path != "."
	})
}

// tool returns the file tool that has made a change, if one has.
func (a *authors) tool(c Change) *openStep {
	for _, step := range a.tools {
		if step.Open.claims(c) && !a.tooLate(step, c, toolTakes) {
			return step
		}
	}
	return nil
}

func (a *authors) tooLate(step *openStep, c Change, takes time.Duration) bool {
	return !a.attended[step.ID] && c.After.changed > step.Time.Add(takes).UnixNano()
}

// sawAbsent reports whether a path was looked at when an open tool was announced. If the mirror lacks it, it is new.
func (a *authors) sawAbsent(path string) bool {
	return path != "." && slices.ContainsFunc(a.tools, func(step *openStep) bool {
		return slices.ContainsFunc(step.Open.Claims, func(claim string) bool { return within(claim, path) })
	})
}

// command returns the command that is likeliest to have made a change, if one could have.
func (a *authors) command(c Change) *openStep {
	var likeliest *openStep
	for _, step := range a.commands {
		switch {
		case step == a.ending && a.only != nil:
			if a.only[c.Path] {
				return step
			}
		case step.Open.Background && step != a.ending, a.tooLate(step, c, commandTakes):
		case step.Open.claims(c):
			return step
		case likeliest == nil && !a.disowns(step, c):
			likeliest = step
		}
	}
	return likeliest
}

// disowns reports whether a change lies where others work, unless that place has been removed altogether.
func (a *authors) disowns(step *openStep, c Change) bool {
	return slices.ContainsFunc(step.Open.Disowns, func(place string) bool {
		if !within(c.Path, place) {
			return false
		}
		open := a.store.folders()
		defer open.close()
		is, _ := open.look(place)
		return is.Exists()
	})
}

// of returns the id of the step that gets a change.
func (a *authors) of(c Change) int64 {
	var step *openStep
	if !a.only[c.Path] {
		for folder, id := range a.closed {
			if within(c.Path, folder) {
				a.revealed = true
				return id
			}
		}
		step = a.tool(c)
	}
	if step == nil {
		step = a.command(c)
	}
	if step == nil {
		if a.outside == nil {
			a.outside = a.store.newStep(Start{Step: Step{Kind: Outside, Verdict: effect.Allow}})
			a.outside.Open, a.outside.Overlapped = nil, a.outsideOverlapped || len(a.commands) > 0 && a.only == nil
			a.save(a.outside)
		}
		return a.outside.ID
	}
	if step.Open.Owner == "" && !step.Open.Changed {
		step.Open.Changed = true
		a.save(step)
	}
	if step.Kind == Command && len(a.commands) > 1 {
		for _, command := range a.commands {
			if !command.Overlapped {
				command.Overlapped = true
				a.save(command)
			}
		}
	}
	return step.ID
}

func (a *authors) save(step *openStep) {
	if !slices.Contains(a.unsaved, step) {
		a.unsaved = append(a.unsaved, step)
	}
}

func (a *authors) write(r *records) {
	for _, step := range a.unsaved {
		r.addJSON(stepRecord, step)
	}
	a.unsaved = nil
}

// closeUnattended closes, after a whole capture, the steps that nobody else will.
func (a *authors) closeUnattended() error {
	return a.close(func(step *openStep) bool {
		switch {
		case step.Open.Owner != "" || time.Since(step.Time) > announcedFor:
			return true
		case a.keepOpen:
			return step.Kind == Tool && step.Open.Changed
		}
		// An agent doesn't edit files beside its own commands. It may well announce several commands at once.
		return step.Open.Changed || a.next != nil && a.next.Conversation == step.Conversation &&
			(step.Kind == Tool || time.Since(step.Time) > 2*time.Second)
	})
}

// closeSuperseded closes the tools that have made their change, or whose file the next one is for.
func (a *authors) closeSuperseded() error {
	next := a.store.inside(a.next.Claims)
	return a.close(func(step *openStep) bool {
		return step.Kind == Tool && !slices.ContainsFunc(step.Open.Claims, func(claim string) bool {
			return !slices.Contains(next, claim)
		})
	})
}

func (a *authors) close(over func(*openStep) bool) error {
	return a.store.commit(func(r *records) {
		for _, step := range slices.Concat(a.tools, a.commands) {
			if !a.attended[step.ID] && over(step) {
				done := openStep{Step: step.Step, Void: step.Open.Owner == "" && !step.Open.Changed}
				done.Unfinished = true
				r.addJSON(stepRecord, done)
			}
		}
	})
}
