package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A Kind says who made a step.
type Kind string

// The kinds of step.
const (
	Command Kind = "command"
	Tool    Kind = "tool"    // one of the agent's file tools
	Outside Kind = "outside" // whoever changed files between the other steps: the user, an editor, a job
	Undo    Kind = "undo"
)

// A Step is one entry of the history. The caller masks its texts.
type Step struct {
	ID           int64          `json:"id"`
	Kind         Kind           `json:"kind"`
	Time         time.Time      `json:"time"`
	Agent        string         `json:"agent,omitempty"`
	Conversation string         `json:"conversation,omitempty"`
	Command      string         `json:"command"`
	Verdict      effect.Verdict `json:"verdict"`
	Outcome
	// Overlapped says that another command or a job was running, so that some changes may be theirs.
	Overlapped bool `json:"overlapped,omitempty"`
	// Unfinished says that its end was not seen, so that it may hold changes that were made after it.
	Unfinished bool `json:"unfinished,omitempty"`
	// Undoes lists the steps that an undo took back whole.
	Undoes []int64 `json:"undoes,omitempty"`
}

// An Outcome is what came of a step, besides its changes.
type Outcome struct {
	ExitCode *int `json:"exit_code,omitempty"`
	// Refused lists what the policy or the sandbox stopped, and Withheld what the command was not given.
	Refused  []string `json:"refused,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	// Protected lists what happened to protected files.
	Protected []string `json:"protected,omitempty"`
}

// A Start describes a step that is about to be made.
type Start struct {
	Step
	// Key is equal in all calls about one use of a tool: Announce and Begin, or Announce and Finish.
	Key string
	// Claims are the paths that the step is known to change, and Disowns those that others are known to work on.
	// Both are absolute.
	Claims, Disowns []string
	// Background is for a command that runs beside the others. It only gets the changes that are seen at its end.
	Background bool
}

// An openStep is a step as the journal has it.
type openStep struct {
	Step
	// Open is nil once the step is over.
	Open *opening `json:"open,omitempty"`
	// Void marks a step that was announced, and of which nothing was heard again.
	Void bool `json:"void,omitempty"`
}

type opening struct {
	// Owner names the file that the process which runs the step keeps locked. An announced step has none.
	Owner      string   `json:"owner,omitempty"`
	Key        string   `json:"key,omitempty"`
	Claims     []string `json:"claims,omitempty"`
	Disowns    []string `json:"disowns,omitempty"`
	Background bool     `json:"background,omitempty"`
	// Changed is set once an announced step has a change.
	Changed bool `json:"changed,omitempty"`
}

func (s *Store) newStep(start Start) *openStep {
	step := &openStep{Step: start.Step, Open: &opening{
		Key: start.Key, Claims: s.inside(start.Claims), Disowns: s.inside(start.Disowns), Background: start.Background,
	}}
	step.ID, step.Time = s.meta.NextStep, time.Now().UTC()
	return step
}

// inside turns absolute paths into the mirror's, and drops those that it doesn't cover.
func (s *Store) inside(paths []string) (covered []string) {
	for _, path := range paths {
		if within(path, s.options.Workspace) {
			relative, _ := filepath.Rel(s.options.Workspace, path)
			covered = append(covered, relative)
		} else if s.meta.GitDir != "" && within(path, s.meta.GitDir) {
			covered = append(covered, path)
		}
	}
	return covered
}

func (s *Store) saveStep(step *openStep) error {
	return s.commit(func(r *records) { r.addJSON(stepRecord, step) })
}

// announced returns the oldest step of that key which nobody has begun.
func (s *Store) announced(key string) (found *openStep) {
	for _, step := range s.open {
		if step.Open.Owner == "" && step.Open.Key == key && (found == nil || step.ID < found.ID) {
			found = step
		}
	}
	return found
}

// Begin holds the workspace as it is, and opens a step for a command that this process is about to run.
func (s *Store) Begin(ctx context.Context, start Start) (id int64, err error) {
	err = s.locked(ctx, func() error {
		authors := s.newAuthors(nil)
		authors.next, authors.outsideOverlapped = &start, start.Overlapped
		announced := s.announced(start.Key)
		if announced != nil && announced.Open.Changed {
			announced = nil
		}
		authors.exempt(announced)
		if err := s.captureAll(ctx, authors, false); err != nil {
			return err
		}
		step := s.newStep(start)
		if announced != nil && announced.ID == step.ID-1 {
			step.ID = announced.ID
		} else if announced != nil {
			if err := s.saveStep(&openStep{Step: announced.Step, Void: true}); err != nil {
				return err
			}
		}
		id = step.ID
		return s.own(step)
	})
	return id, err
}

// own opens a step that counts as unfinished should this process die.
func (s *Store) own(step *openStep) error {
	if s.owner != nil && !has(s.dir, filepath.Base(s.owner.Name())) { // purged
		s.owner.Close()
		s.owner = nil
	}
	if s.owner == nil {
		file, err := os.OpenFile(s.path(ownerPrefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			file.Close()
			return err
		}
		s.owner = file
	}
	step.Open.Owner = filepath.Base(s.owner.Name())
	if err := s.saveStep(step); err != nil {
		return err
	}
	s.mine[step.ID] = nil
	return nil
}

// attended reports whether a live process will end the step.
func (s *Store) attended(step *openStep) bool {
	if s.owner != nil && step.Open.Owner == filepath.Base(s.owner.Name()) {
		_, running := s.mine[step.ID]
		_, abandoned := s.abandoned.Load(step.ID)
		return running && !abandoned
	}
	return step.Open.Owner != "" && ownerLives(s.path(step.Open.Owner))
}

func ownerLives(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return true
	}
	os.Remove(path)
	return false
}

// End records what a step has changed, and closes it. After an error the next capture does so.
func (s *Store) End(ctx context.Context, id int64, outcome Outcome) (loss Loss, err error) {
	err = s.locked(ctx, func() error {
		defer delete(s.mine, id)
		step := s.open[id]
		if _, ours := s.mine[id]; step == nil || !ours || !s.attended(step) {
			return nil // purged meanwhile
		}
		if err := s.captureAll(ctx, s.newAuthors(step), false); err != nil {
			return err
		}
		loss, err = s.finish(id, outcome, s.mine[id])
		return err
	})
	if err != nil {
		s.abandoned.Store(id, true)
	}
	return loss, err
}

func (s *Store) finish(id int64, outcome Outcome, changes []Change) (Loss, error) {
	step := s.open[id]
	if step == nil {
		return Loss{}, nil
	}
	done := openStep{Step: step.Step}
	done.Outcome = outcome
	if err := s.saveStep(&done); err != nil {
		return Loss{}, err
	}
	loss := s.lossOf(changes, step.Time)
	if loss.Any() {
		return loss, s.sync() // the store now has the only copy
	}
	return loss, nil
}

// Announce holds what a step may change, for one that another process will make: a file tool, or a command whose run
// may be shut out of the store by the agent's own sandbox. A Tool changes only its claims.
func (s *Store) Announce(ctx context.Context, start Start) (id int64, err error) {
	err = s.locked(ctx, func() error {
		authors := s.newAuthors(nil)
		authors.next, authors.outsideOverlapped = &start, start.Overlapped
		if start.Kind == Tool && !slices.ContainsFunc(start.Claims, isFolder) {
			if err = s.capturePaths(ctx, authors, s.inside(start.Claims)); err == nil {
				err = authors.closeSuperseded()
			}
		} else {
			err = s.captureAll(ctx, authors, false)
		}
		if err != nil {
			return err
		}
		step := s.newStep(start)
		id = step.ID
		return s.saveStep(step)
	})
	return id, err
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// Finish closes the step that was announced with a key, if it is still open.
func (s *Store) Finish(ctx context.Context, key string) (id int64, loss Loss, err error) {
	err = s.locked(ctx, func() error {
		step := s.announced(key)
		if step == nil {
			return nil
		}
		id, s.mine[step.ID] = step.ID, nil
		defer delete(s.mine, id)
		wasFolder := func(claim string) bool { return s.tree.at(claim).IsDir() }
		if step.Kind == Tool && !slices.ContainsFunc(step.Open.Claims, wasFolder) {
			err = s.capturePaths(ctx, s.newAuthors(step), step.Open.Claims)
		} else {
			err = s.captureAll(ctx, s.newAuthors(step), false)
		}
		if err == nil {
			loss, err = s.finish(id, Outcome{}, s.mine[id])
		}
		return err
	})
	return id, loss, err
}

// Note adds a step that changed nothing, such as a command that was refused.
func (s *Store) Note(ctx context.Context, step Step) (id int64, err error) {
	err = s.locked(ctx, func() error {
		done := openStep{Step: s.newStep(Start{Step: step}).Step}
		id = done.ID
		return s.saveStep(&done)
	})
	return id, err
}

// Hold captures the workspace as it is.
func (s *Store) Hold(ctx context.Context) error {
	return s.locked(ctx, func() error { return s.captureAll(ctx, s.newAuthors(nil), false) })
}

var errYielded = errors.New("another call needs the store")

// Warm walks the workspace while nobody else needs the store, so that a later capture finds little to do.
// It also finds what the kernel doesn't report.
func (s *Store) Warm() error {
	if !s.warming.TryLock() {
		return nil
	}
	defer s.warming.Unlock()
	for {
		ctx, cancel := context.WithCancelCause(context.Background())
		err := s.locked(ctx, func() error {
			go func() {
				for ctx.Err() == nil && s.waiting.Load() == 0 {
					time.Sleep(2 * time.Millisecond)
				}
				cancel(errYielded)
			}()
			authors := s.newAuthors(nil)
			authors.keepOpen = true
			return s.captureAll(ctx, authors, true)
		})
		cancel(nil)
		if !errors.Is(err, errYielded) {
			return err
		}
		// Whoever came may have finished the first copy.
		time.Sleep(50 * time.Millisecond)
		if s.locked(context.Background(), func() error { return nil }) != nil || !has(s.dir, behindFile) {
			return nil
		}
	}
}
