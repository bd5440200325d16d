//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const noSandbox = "the sandbox needs Linux"

// Main does nothing here, where there are no helpers.
func Main() {}

// Contained reports whether this kernel can hold a command.
func Contained() bool { return false }

// Probe finds the strongest tier.
func Probe() Support { return Support{Tier: Unconfined, Reason: noSandbox} }

// A Runner runs Unconfined commands, each in a process group that ends with it.
// Of the limits it enforces Timeout alone, and it gives no terminal.
type Runner struct {
	queue   line
	mu      sync.Mutex
	running map[*Command]context.CancelFunc
}

// NewRunner starts nothing yet.
func NewRunner(options Options) *Runner {
	return &Runner{
		queue:   line{memory: func() int64 { return 0 }, pressure: memoryPressure},
		running: map[*Command]context.CancelFunc{},
	}
}

// Prepare has nothing to start here.
func (r *Runner) Prepare() {}

// Support says what can be enforced here.
func (r *Runner) Support() Support { return Probe() }

// Jobs is empty, since nothing outlives a command here.
func (r *Runner) Jobs() []Job { return nil }

// Kill finds no job.
func (r *Runner) Kill(id int) error { return fmt.Errorf("there is no job %d", id) }

// Busy reports whether any command is running or waiting.
func (r *Runner) Busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.running) > 0
}

// KillAll ends every command.
func (r *Runner) KillAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cancel := range r.running {
		cancel()
	}
}

// Close ends every command.
func (r *Runner) Close() { r.KillAll() }

// Run runs a command and returns when bash has exited.
func (r *Runner) Run(ctx context.Context, spec Command) (Result, error) {
	if spec.Ended != nil {
		defer spec.Ended()
	}
	if err := spec.validate(); err != nil {
		return Result{}, err
	}
	if spec.Tier != Unconfined {
		return Result{}, errors.New("no sandbox can be set up: " + noSandbox)
	}
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	r.running[&spec] = cancel
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, &spec)
		cancel()
	}()
	turn, err := r.queue.await(ctx, &spec)
	if err != nil {
		return turnedAway(err)
	}
	defer turn.leave()
	result, err := spec.run(ctx)
	turn.annotate(&result)
	return result, err
}

func (s *Command) run(ctx context.Context) (Result, error) {
	bash, err := s.findBash()
	if err != nil {
		return Result{}, err
	}
	tempDir, err := s.makeTempDir()
	if err != nil {
		return Result{}, err
	}
	report, err := os.CreateTemp(tempDir, "")
	if err != nil {
		return Result{}, err
	}
	defer report.Close()
	_ = os.Remove(report.Name())
	text := s.Text
	if s.ReportDir {
		text = "trap '{ builtin pwd -P >&9; } 2>/dev/null' EXIT; " + text
	}
	if s.Umask != nil {
		text = fmt.Sprintf("umask %o; %s", *s.Umask, text)
	}
	cmd := exec.Command(bash, "--norc", "--noprofile", "-c", "--", text)
	cmd.Dir, cmd.Env = s.Dir, s.environment("TMPDIR="+tempDir, "PWD="+s.Dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Stdin, s.Stdout, s.Stderr
	cmd.ExtraFiles = []*os.File{9 - 3: report}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 100*time.Millisecond
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	result := s.await(ctx, cmd)
	dir, _ := io.ReadAll(io.NewSectionReader(report, 0, 4096))
	result.Dir = strings.TrimSuffix(string(dir), "\n")
	return result, nil
}

func (s *Command) await(ctx context.Context, cmd *exec.Cmd) Result {
	result, group := Result{Tier: Unconfined}, -cmd.Process.Pid
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var deadline <-chan time.Time
	if s.Limits.Timeout > 0 && !s.Background {
		deadline = time.After(s.Limits.Timeout)
	}
	for signals, cancelled := s.Signals, ctx.Done(); ; {
		select {
		case <-deadline:
			result.Exceeded = s.Limits.timedOut()
			_ = syscall.Kill(group, syscall.SIGKILL)
		case <-cancelled:
			cancelled = nil
			_ = syscall.Kill(group, syscall.SIGKILL)
		case signal, open := <-signals:
			if number, ok := signal.(syscall.Signal); ok {
				_ = syscall.Kill(group, number)
			} else if !open {
				signals = nil
			}
		case <-exited:
			if syscall.Kill(group, syscall.SIGKILL) == nil && result.Exceeded == nil {
				result.Notes = []string{"Processes that the command left in the background were ended, because keeping them needs Linux."}
			}
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if result.setStatus(status); result.Exceeded != nil {
				result.ExitCode = ExitTimedOut
			}
			return result
		}
	}
}
