// Package unconfined is the sandbox's back end for systems that have no other. It holds nothing back.
package unconfined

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

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

const noSandbox = "the sandbox needs Linux"

// A Backend runs Unconfined commands, each in a process group that ends with it.
// Of the limits it enforces Timeout alone, and it gives no terminal.
type Backend struct {
	mu      sync.Mutex
	running map[*sandbox.Command]context.CancelFunc
}

// New starts nothing yet.
func New() *Backend {
	return &Backend{
		running: map[*sandbox.Command]context.CancelFunc{},
	}
}

// Prepare has nothing to start here.
func (b *Backend) Prepare() {}

// Support says what can be enforced here.
func (b *Backend) Support() sandbox.Support {
	return sandbox.Support{Tier: sandbox.Unconfined, Reason: noSandbox}
}

// Jobs is empty, since nothing outlives a command here.
func (b *Backend) Jobs() []sandbox.Job { return nil }

// Ports is empty, since no command is confined here.
func (b *Backend) Ports(string) []int { return nil }

// MemoryInUse is not measured here.
func (b *Backend) MemoryInUse() int64 { return 0 }

// Kill finds no job.
func (b *Backend) Kill(id int) error { return fmt.Errorf("there is no job %d", id) }

// Busy reports whether any command is running.
func (b *Backend) Busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.running) > 0
}

// KillAll ends every command.
func (b *Backend) KillAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cancel := range b.running {
		cancel()
	}
}

// Close ends every command.
func (b *Backend) Close() { b.KillAll() }

// Run runs a command and returns when bash has exited.
func (b *Backend) Run(ctx context.Context, spec sandbox.Command) (sandbox.Result, error) {
	if spec.Ended != nil {
		defer spec.Ended()
	}
	if err := spec.Validate(); err != nil {
		return sandbox.Result{}, err
	}
	if spec.Tier != sandbox.Unconfined {
		return sandbox.Result{}, errors.New("no sandbox can be set up: " + noSandbox)
	}
	ctx, cancel := context.WithCancel(ctx)
	b.mu.Lock()
	b.running[&spec] = cancel
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.running, &spec)
		cancel()
	}()
	return run(ctx, &spec)
}

func run(ctx context.Context, s *sandbox.Command) (sandbox.Result, error) {
	bash, err := s.FindBash()
	if err != nil {
		return sandbox.Result{}, err
	}
	tempDir, err := s.MakeTempDir()
	if err != nil {
		return sandbox.Result{}, err
	}
	report, err := os.CreateTemp(tempDir, "")
	if err != nil {
		return sandbox.Result{}, err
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
	cmd.Dir, cmd.Env = s.Dir, s.Environment("TMPDIR="+tempDir, "PWD="+s.Dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Stdin, s.Stdout, s.Stderr
	cmd.ExtraFiles = []*os.File{9 - 3: report}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 100*time.Millisecond
	if err := cmd.Start(); err != nil {
		return sandbox.Result{}, err
	}
	result := await(ctx, s, cmd)
	dir, _ := io.ReadAll(io.NewSectionReader(report, 0, 4096))
	result.Dir = strings.TrimSuffix(string(dir), "\n")
	return result, nil
}

func await(ctx context.Context, s *sandbox.Command, cmd *exec.Cmd) sandbox.Result {
	result, group := sandbox.Result{Tier: sandbox.Unconfined}, -cmd.Process.Pid
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var deadline <-chan time.Time
	if s.Limits.Timeout > 0 && !s.Background {
		deadline = time.After(s.Limits.Timeout)
	}
	for signals, cancelled := s.Signals, ctx.Done(); ; {
		select {
		case <-deadline:
			result.Exceeded = s.Limits.TimedOut()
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
			if result.SetStatus(status); result.Exceeded != nil {
				result.ExitCode = sandbox.ExitTimedOut
			}
			return result
		}
	}
}
