package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Streams connect a command to its caller.
type Streams struct {
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Signals is called once the request is on its way, and gives what to pass on.
	Signals func() <-chan os.Signal
	Resized <-chan Size
	// Started, if set, is called once the command is allowed.
	Started func()
}

// OwnStreams are those of this process.
func OwnStreams() Streams {
	return Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: func() <-chan os.Signal {
		signals := make(chan os.Signal, 4)
		for _, relayed := range [...]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
			// What nohup or a shell has told us to ignore, the command must not get.
			if !signal.Ignored(relayed) {
				signal.Notify(signals, relayed)
			}
		}
		return signals
	}}
}

// ClaimDescriptor keeps the descriptor of --cwd-fd from the command. Call it
// before opening any file, which might take that number if it is free.
func (o RunOptions) ClaimDescriptor() error {
	if o.CwdFD == 0 {
		return nil
	}
	// One that is closed on exec was not inherited, but opened by the runtime.
	if flags, err := unix.FcntlInt(uintptr(o.CwdFD), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return fmt.Errorf("--cwd-fd: descriptor %d is not open", o.CwdFD)
	}
	unix.CloseOnExec(o.CwdFD)
	return nil
}

// Params is the request for running o from this process, with OwnStreams.
func (o RunOptions) Params() RunParams {
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	params := RunParams{
		CheckParams: CheckParams{
			Command: o.Command,
			Dir:     absolute(o.Dir),
			Env:     PinPaths(os.Environ(), o.Policy),
			Agent:   o.Agent,
			Extra:   o.Extra,
		},
		TimeoutMillis: millis(o.Timeout),
		Ticket:        o.Ticket,
		Hooked:        o.Hooked,
		Background:    o.Background,
		ReportDir:     o.CwdFD != 0,
		Umask:         &umask,
		Stream:        !o.JSON,
		Merge:         !o.JSON && sameFile(os.Stdout, os.Stderr),
	}
	if o.Workspace != "" {
		params.Workspace = absolute(o.Workspace)
	}
	return params
}

func sameFile(a, b *os.File) bool {
	first, err := a.Stat()
	if err != nil {
		return false
	}
	second, err := b.Stat()
	return err == nil && os.SameFile(first, second)
}

// Run has the daemon run a command. Only after ErrUnavailable is it sure that
// the command has not started, so after any other error it must not be retried.
func (d Daemon) Run(params RunParams, streams Streams) (RunResult, error) {
	texts := []string{params.Command, params.Dir, params.Workspace, params.Agent}
	if !survivesJSON(texts, params.Env, params.Extra.Read, params.Extra.Write, params.Extra.Hosts) {
		return RunResult{}, ErrUnavailable
	}
	// A daemon that is stalled, leaving or another build shows itself here, while
	// the command can still be taken elsewhere.
	conn, err := d.open(func(conn *Conn, build Build) error {
		return conn.Call("hello", Hello{build}, &struct{}{}, patience)
	})
	if err != nil {
		return RunResult{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer conn.Close()
	conn.input.deadline = time.Time{}
	params.Attached, params.NotifyStart = streams.Stdin != nil, streams.Started != nil
	// The daemon acts on whole lines only, and this one didn't reach its end.
	if err := conn.send(callID, "run", params, streams.Stdin); err != nil {
		return RunResult{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if streams.Signals != nil {
		defer conn.relay(streams.Signals(), streams.Resized)()
	}
	var result RunResult
	err = conn.receive(&result, streams.notified)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CodeLeaving {
		return RunResult{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	} else if left(err) {
		err = errors.New("the daemon ended while it had the command, which may have run in part and was not started again")
	}
	return result, err
}

func (s Streams) notified(method string, params json.RawMessage) error {
	if method == "started" && s.Started != nil {
		s.Started()
	}
	if method != "output" {
		return nil
	}
	var output Output
	if err := json.Unmarshal(params, &output); err != nil {
		return fmt.Errorf("reading from the daemon: %w", err)
	}
	to := s.Stdout
	if output.Stream == "stderr" {
		to = s.Stderr
	}
	_, err := to.Write(output.Data)
	return err
}

// relay passes events on to the running command until stop is called. It drops
// errors: if the daemon is gone, the reader says so.
func (c *Conn) relay(signals <-chan os.Signal, resized <-chan Size) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case received := <-signals:
				_ = c.send(0, "signal", Control{ID: callID, Signal: int(received.(syscall.Signal))}, nil)
			case size := <-resized:
				_ = c.send(0, "resize", Control{ID: callID, Size: size}, nil)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// Conclude prints what is left to say of a run, and returns the exit status.
func (o RunOptions) Conclude(result RunResult, err error) int {
	if o.CwdFD != 0 {
		if result.Dir == "" {
			result.Dir = absolute(o.Dir)
		}
		if _, err := syscall.Write(o.CwdFD, []byte(result.Dir+"\n")); err != nil {
			result.Notes = append(result.Notes, "a cd in this command won't last: "+err.Error())
		}
	}
	if err != nil {
		result.ExitCode, result.Notes = ExitFailed, append(result.Notes, err.Error())
	}
	if o.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		if encoder.Encode(result) != nil {
			return ExitFailed
		}
		if err == nil {
			return result.ExitCode
		}
	}
	for _, note := range result.Notes {
		os.Stderr.WriteString("gatekeeper: " + note + "\n")
	}
	return result.ExitCode
}

// IsTerminal reports whether the descriptor is a terminal.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	return err == nil
}
