package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

const (
	queuePoll = 200 * time.Millisecond
	neverRan  = "The command was still waiting its turn, and did not run."
)

// A line admits commands in the order that they came. Each waits by its own
// caller's rules, and holds up nobody whose rules are looser.
type line struct {
	mu      sync.Mutex
	running int
	waiting []*waiter
	// memory and pressure say what is in use now.
	memory   func() int64
	pressure func() float64
}

type waiter struct {
	rules sandbox.Queue
	wake  chan struct{}
}

// A turn is a command's place among those that run.
type turn struct {
	leave  func()
	waited time.Duration
	// patience is set if it, and not the policy's timeout, is what would end the command.
	patience time.Duration
}

// An impatience is a Patience that ran out in the queue.
type impatience time.Duration

func (i impatience) Error() string { return time.Duration(i).String() + " have passed" }

// await waits for the command's turn, and takes the wait off its time.
func (l *line) await(ctx context.Context, c *sandbox.Command) (turn, error) {
	if c.Background {
		return turn{leave: func() {}}, nil
	}
	limits, arrived := &c.Limits, time.Now()
	if limits.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limits.Patience, impatience(limits.Patience))
		defer cancel()
	}
	if err := l.enter(ctx, c.Queue, c.Queued, c.Signals); err != nil {
		return turn{}, err
	}
	t := turn{leave: l.leave, waited: time.Since(arrived)}
	if left := max(limits.Patience-t.waited, 1); limits.Patience > 0 && (limits.Timeout == 0 || left <= limits.Timeout) {
		limits.Timeout, t.patience = left, limits.Patience
	}
	return t, nil
}

func (t turn) annotate(result *sandbox.Result) {
	if result.Waited = t.waited; t.patience > 0 && result.Exceeded != nil && result.Exceeded.Key == "limits.timeout" {
		result.Exceeded = outOfPatience(t.patience)
	}
}

// enter returns when the command may start. If it returns nil, leave must follow.
func (l *line) enter(ctx context.Context, rules sandbox.Queue, queued func(string), signals <-chan os.Signal) error {
	w := &waiter{rules, make(chan struct{}, 1)}
	l.mu.Lock()
	l.waiting = append(l.waiting, w)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting = slices.DeleteFunc(l.waiting, func(other *waiter) bool { return other == w })
		l.wakeNext()
	}()
	for {
		obstacle, admitted := l.try(w)
		if admitted {
			return nil
		}
		if queued != nil && obstacle != "" {
			queued(obstacle)
			queued = nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case signal, open := <-signals:
			if number, ok := signal.(syscall.Signal); ok {
				return interruption(number)
			} else if !open {
				signals = nil
			}
		case <-w.wake:
		case <-time.After(queuePoll):
		}
	}
}

// An interruption is a signal that came while a command waited.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// turnedAway is Run's answer when enter has failed.
func turnedAway(err error) (sandbox.Result, error) {
	if signal, ok := errors.AsType[interruption](err); ok {
		return sandbox.Result{ExitCode: 128 + int(signal), Signal: syscall.Signal(signal), Notes: []string{neverRan}}, nil
	}
	if patience, ok := errors.AsType[impatience](err); ok {
		return sandbox.Result{ExitCode: sandbox.ExitTimedOut, Exceeded: outOfPatience(time.Duration(patience)), Notes: []string{neverRan}}, nil
	}
	return sandbox.Result{}, fmt.Errorf("waiting for a turn: %w", err)
}

func (l *line) try(w *waiter) (obstacle string, admitted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if obstacle = l.obstacle(w.rules); obstacle != "" || l.next() != w {
		return obstacle, false
	}
	l.running++
	l.waiting = slices.DeleteFunc(l.waiting, func(other *waiter) bool { return other == w })
	return "", true
}

func (l *line) obstacle(rules sandbox.Queue) string {
	switch {
	case l.running == 0:
	case rules.Concurrency > 0 && l.running >= rules.Concurrency:
		return fmt.Sprintf("as many commands are running as limits.concurrency allows (%d)", rules.Concurrency)
	case rules.MemoryBudget > 0 && l.memory() >= rules.MemoryBudget:
		return fmt.Sprintf("running commands hold all of limits.total_memory (%v)", sandbox.ByteSize(rules.MemoryBudget))
	case rules.MemoryPressure > 0 && l.pressure() >= rules.MemoryPressure:
		return fmt.Sprintf("the machine is short of memory, past limits.memory_pressure (%g%%)", rules.MemoryPressure)
	}
	return ""
}

// next returns the first waiter that nothing holds up, or nil.
func (l *line) next() *waiter {
	blocked := map[sandbox.Queue]bool{}
	for _, w := range l.waiting {
		if !blocked[w.rules] && l.obstacle(w.rules) == "" {
			return w
		}
		blocked[w.rules] = true
	}
	return nil
}

func (l *line) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.wakeNext()
}

func (l *line) wakeNext() {
	if w := l.next(); w != nil {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// memoryPressure is zero where the kernel doesn't keep the figure.
func memoryPressure() (percent float64) {
	data, _ := os.ReadFile("/proc/pressure/memory")
	_, _ = fmt.Sscanf(string(data), "some avg10=%f", &percent)
	return percent
}

func outOfPatience(limit time.Duration) *sandbox.Exceeded {
	return &sandbox.Exceeded{Key: "--timeout", Message: fmt.Sprintf("The command reached its wall time limit of %v; --timeout sets it.", limit)}
}
