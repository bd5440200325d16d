package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const queuePoll = 200 * time.Millisecond

// A line admits commands in the order that they came.
type line struct {
	mu      sync.Mutex
	rules   Queue
	running int
	waiting []chan struct{}
	// memory and pressure say what is in use now.
	memory   func() int64
	pressure func() float64
}

func (l *line) set(rules Queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rules = rules
	l.wakeFirst()
}

// enter returns when the command may start. If it returns nil, leave must follow.
func (l *line) enter(ctx context.Context, queued func(string), signals <-chan os.Signal) error {
	turn := make(chan struct{}, 1)
	l.mu.Lock()
	l.waiting = append(l.waiting, turn)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting = slices.DeleteFunc(l.waiting, func(other chan struct{}) bool { return other == turn })
		l.wakeFirst()
	}()
	for {
		obstacle, admitted := l.try(turn)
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
		case <-turn:
		case <-time.After(queuePoll):
		}
	}
}

// An interruption is a signal that came while a command waited.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// turnedAway is Run's answer when enter has failed.
func turnedAway(err error) (Result, error) {
	if signal, ok := errors.AsType[interruption](err); ok {
		return Result{ExitCode: 128 + int(signal), Signal: syscall.Signal(signal), Notes: []string{"The command was still waiting its turn, and did not run."}}, nil
	}
	return Result{}, fmt.Errorf("waiting for a turn: %w", err)
}

func (l *line) try(turn chan struct{}) (obstacle string, admitted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch rules := l.rules; {
	case l.running == 0:
	case rules.Concurrency > 0 && l.running >= rules.Concurrency:
		return fmt.Sprintf("as many commands are running as limits.concurrency allows (%d)", rules.Concurrency), false
	case rules.MemoryBudget > 0 && l.memory() >= rules.MemoryBudget:
		return fmt.Sprintf("running commands hold all of limits.total_memory (%v)", byteSize(rules.MemoryBudget)), false
	case rules.MemoryPressure > 0 && l.pressure() >= rules.MemoryPressure:
		return fmt.Sprintf("the machine is short of memory, past limits.memory_pressure (%g%%)", rules.MemoryPressure), false
	}
	if l.waiting[0] != turn {
		return "", false
	}
	l.running++
	return "", true
}

func (l *line) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.wakeFirst()
}

func (l *line) wakeFirst() {
	if len(l.waiting) > 0 {
		select {
		case l.waiting[0] <- struct{}{}:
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
