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
)

// Streams connect a command to its caller.
type Streams struct {
	// Attached is the file that RunParams.Descriptor speaks of.
	Attached       *os.File
	Stdout, Stderr io.Writer
	// Signals is called once the command is about to start, and gives what to
	// pass on to it.
	Signals func() <-chan os.Signal
}

// OwnStreams are those of this process.
func OwnStreams() Streams {
	return Streams{os.Stdin, os.Stdout, os.Stderr, func() <-chan os.Signal {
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
		ReportDir:     o.CwdFile != "",
		Umask:         &umask,
		Stream:        !o.JSON,
		Merge:         !o.JSON && sameFile(os.Stdout, os.Stderr),
		Descriptor:    Stdin,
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
	// The daemon acts on whole lines only, and this one didn't reach its end.
	if err := conn.send(callID, "run", params, streams.Attached); err != nil {
		return RunResult{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if streams.Signals != nil {
		defer conn.relay(streams.Signals())()
	}
	var result RunResult
	err = conn.receive(&result, streams.show)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CodeLeaving {
		return RunResult{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	} else if left(err) {
		err = errors.New("the daemon ended while it had the command, which may have run in part and was not started again")
	}
	return result, err
}

func (s Streams) show(output Output) error {
	to := s.Stdout
	if output.Stream == "stderr" {
		to = s.Stderr
	}
	_, err := to.Write(output.Data)
	return err
}

// relay passes signals on to the running command until stop is called.
func (c *Conn) relay(signals <-chan os.Signal) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case received := <-signals:
				// If the daemon is gone, the reader says so.
				_ = c.send(0, "signal", SignalParams{callID, int(received.(syscall.Signal))}, nil)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// Conclude prints what is left to say of a run, and returns the exit status.
func (o RunOptions) Conclude(result RunResult, err error) int {
	if o.CwdFile != "" {
		if result.Dir == "" {
			result.Dir = absolute(o.Dir)
		}
		if err := os.WriteFile(o.CwdFile, []byte(result.Dir+"\n"), 0o600); err != nil {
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
