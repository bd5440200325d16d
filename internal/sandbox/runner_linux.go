package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/warden"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

const (
	// keeperLinger is how long a workspace's helpers wait for another command.
	keeperLinger = 2 * time.Minute
	// maxIdleWorkspaces bounds the helpers that linger.
	maxIdleWorkspaces = 4
)

// A Runner runs commands, and owns what outlives one. It is safe for concurrent use.
type Runner struct {
	options Options
	queue   line

	// starting serialises the start of keepers, and guards support and spare.
	starting sync.Mutex
	support  Support
	spare    *keeper // left by the probe for the first workspace

	mu         sync.Mutex
	workspaces map[workspaceKey]*workspace
	commands   map[*command]bool
	lastJob    int
	closed     bool
}

type workspaceKey struct {
	path     string
	confined bool
}

// A workspace is what the commands of one project share.
type workspace struct {
	key     workspaceKey
	keeper  *keeper
	secrets secretKeeper
	// These are guarded by the Runner's mu.
	users  int
	linger *time.Timer
}

// NewRunner starts nothing yet.
func NewRunner(options Options) *Runner {
	r := &Runner{options: options, workspaces: map[workspaceKey]*workspace{}, commands: map[*command]bool{}}
	r.queue = line{memory: r.memoryInUse, pressure: memoryPressure}
	return r
}

// Prepare starts the first helper in the background.
func (r *Runner) Prepare() { go r.Support() }

// Support says what can be enforced here.
func (r *Runner) Support() Support {
	r.starting.Lock()
	defer r.starting.Unlock()
	return r.probed()
}

// probed tries again while there is no tier at all, since the cause may have passed.
func (r *Runner) probed() Support {
	r.mu.Lock()
	closed := r.closed
	r.mu.Unlock()
	if (r.support.Tier == "" || r.support.Tier == Unconfined) && !closed {
		if r.spare, r.support = probe(r.options); r.spare != nil {
			r.spare.startAhead()
		}
	}
	return r.support
}

// Run runs a command and returns when bash has exited. Cancelling ctx kills all
// its processes. An error means that nothing ran, or that a helper was lost.
func (r *Runner) Run(ctx context.Context, spec Command) (Result, error) {
	c := newCommand(r, &spec)
	defer c.finishUnlessJob()
	if err := spec.validate(); err != nil {
		return Result{}, err
	}
	ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.cancel(nil)
	if err := r.admit(c); err != nil {
		return Result{}, err
	}
	turn, err := r.queue.await(ctx, &spec)
	if err != nil {
		return turnedAway(err)
	}
	defer turn.leave()
	if err := c.start(ctx); err != nil {
		return Result{}, err
	}
	result, err := c.wait(ctx)
	turn.annotate(&result)
	return result, err
}

func (r *Runner) admit(c *command) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errors.New("the sandbox is shutting down")
	}
	r.commands[c] = true
	c.atEnd(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.commands, c)
	})
	return nil
}

// enter returns the spec's workspace, and whether other commands are in it. A call of leave must follow.
func (r *Runner) enter(spec *Command) (w *workspace, company bool, err error) {
	r.starting.Lock()
	defer r.starting.Unlock()
	key := workspaceKey{spec.Workspace, spec.Tier != Unconfined}
	config := warden.Config{Alone: r.options.OneShot}
	if key.confined {
		switch support := r.probed(); {
		case support.Tier == Unconfined || support.Tier == "":
			return nil, false, fmt.Errorf("no sandbox can be set up: %s", support.Reason)
		case spec.Tier == Full && support.Tier != Full:
			return nil, false, fmt.Errorf("the policy demands the full sandbox, but %s", support.Reason)
		}
		config.LandlockABI, config.Namespaces = r.support.LandlockABI, r.support.Tier == Full
		config.SharedShm = config.Namespaces && beneath.Is(spec.Workspace, "/dev/shm")
		// With no broker, only a network of its own keeps a command off another's proxy.
		config.Alone = config.Alone || config.Namespaces && !r.support.Broker
	}

	r.mu.Lock()
	if w = r.workspaces[key]; w != nil && !w.keeper.conn.HungUp() {
		defer r.mu.Unlock()
		if w.users++; w.linger != nil {
			w.linger.Stop()
		}
		return w, w.users > 1, nil
	}
	if w != nil {
		r.retire(w)
	}
	r.mu.Unlock()

	w = &workspace{key: key, users: 1}
	if r.spare != nil && r.spare.config == config && !r.spare.conn.HungUp() {
		w.keeper, r.spare = r.spare, nil
	} else if w.keeper, err = startKeeper(config); err != nil {
		return nil, false, fmt.Errorf("setting up the sandbox: %w", err)
	}
	if !config.Alone {
		r.mu.Lock()
		r.workspaces[key] = w
		r.mu.Unlock()
	}
	return w, false, nil
}

func (r *Runner) leave(w *workspace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.users--; w.users > 0 {
		return
	}
	if r.workspaces[w.key] != w {
		w.keeper.close()
		return
	}
	idle := slices.DeleteFunc(slices.Collect(maps.Values(r.workspaces)), func(other *workspace) bool { return other.users > 0 || other == w })
	if len(idle) >= maxIdleWorkspaces {
		r.retire(idle[0])
	}
	w.linger = time.AfterFunc(keeperLinger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if w.users == 0 && r.workspaces[w.key] == w {
			r.retire(w)
		}
	})
}

func (r *Runner) retire(w *workspace) {
	delete(r.workspaces, w.key)
	w.keeper.close()
}

func (r *Runner) all() []*command {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.commands))
}

func (r *Runner) memoryInUse() (total int64) {
	for _, c := range r.all() {
		total += int64(c.lastUsage().Memory)
	}
	return total
}

// Busy reports whether any command or job is running or waiting.
func (r *Runner) Busy() bool { return len(r.all()) > 0 }

// Jobs lists the jobs, oldest first.
func (r *Runner) Jobs() []Job {
	var jobs []Job
	for _, c := range r.all() {
		if c.jobID.Load() != 0 {
			if c.measure(); !isClosed(c.ended) {
				jobs = append(jobs, c.describe())
			}
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs
}

// Kill ends a job, and returns when its processes are gone.
func (r *Runner) Kill(id int) error {
	for _, c := range r.all() {
		if id != 0 && c.jobID.Load() == int64(id) {
			return stop(c)
		}
	}
	return fmt.Errorf("there is no job %d", id)
}

// KillAll ends every command and job, and turns away those that are waiting.
func (r *Runner) KillAll() { _ = stop(r.all()...) }

func stop(commands ...*command) error {
	for _, c := range commands {
		c.cancel(errors.New("the command was stopped"))
		c.kill()
	}
	patience := time.After(10 * time.Second)
	for _, c := range commands {
		select {
		case <-c.finished:
		case <-patience:
			return errors.New("its processes have been killed, but have not ended yet")
		}
	}
	return nil
}

// Close kills all commands and jobs, and ends the helpers.
func (r *Runner) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.KillAll()

	r.starting.Lock()
	defer r.starting.Unlock()
	var keepers []*keeper
	if r.spare != nil {
		keepers, r.spare = append(keepers, r.spare), nil
	}
	r.mu.Lock()
	for _, w := range r.workspaces {
		keepers = append(keepers, w.keeper)
	}
	clear(r.workspaces)
	r.mu.Unlock()
	for _, k := range keepers {
		k.close()
	}
	for _, k := range keepers {
		<-k.gone
	}
}
