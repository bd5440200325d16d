package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// maxRuns is how many runs one connection may have under way.
const maxRuns = 64

var errCancelled = errors.New("the caller cancelled it")

// An activeRun takes a caller's controls.
type activeRun struct {
	cancel  context.CancelCauseFunc
	signals chan os.Signal
	resized chan client.Size
}

func (c *connection) startRun(r request) (any, error) {
	var params client.RunParams
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	var stdin *os.File
	if params.Attached {
		if len(c.attached) == 0 {
			return nil, errorf(client.CodeInvalidParams, "no descriptor came with the request")
		}
		stdin, c.attached = c.attached[0], c.attached[1:]
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	run := &activeRun{cancel, make(chan os.Signal, 8), make(chan client.Size, 8)}
	release := func() {
		cancel(nil)
		if stdin != nil {
			stdin.Close()
		}
	}
	err := c.server.complete(&params.CheckParams)
	if err == nil {
		err = c.enlist(r.ID, run)
	}
	if err != nil {
		release()
		return nil, err
	}
	streams := client.Streams{
		Stdin:   stdin,
		Stdout:  &outputStream{c, r.ID, "stdout"},
		Stderr:  &outputStream{c, r.ID, "stderr"},
		Signals: func() <-chan os.Signal { return run.signals },
		Resized: run.resized,
	}
	if params.NotifyStart {
		streams.Started = func() { _ = c.write(message{Method: "started", Params: map[string]any{"id": r.ID}}, time.Time{}) }
	}
	go func() {
		defer c.delist()
		result, err := c.guarded(func() (any, error) { return Run(ctx, c.server.gate, params, streams) })
		release()
		c.freeID(r.ID) // first, since the caller may use it again as soon as it has the answer
		c.respondAtLeisure(r.ID, result, err)
	}()
	return answerLater{}, nil
}

// respondAtLeisure waits for a reader that is still behind with the output.
func (c *connection) respondAtLeisure(id json.RawMessage, result any, err error) {
	if err != nil {
		c.respond(id, nil, err)
	} else if c.write(message{ID: id, Result: result}, time.Time{}) != nil {
		c.conn.Close()
	}
}

func (c *connection) enlist(id json.RawMessage, run *activeRun) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case id == nil:
		return errorf(client.CodeInvalidRequest, `a run needs an "id"`)
	case c.runs[string(id)] != nil:
		return errorf(client.CodeInvalidRequest, "a run with this id is under way")
	case c.unanswered == maxRuns:
		return errorf(client.CodeFailed, "a connection may have %d runs under way", maxRuns)
	}
	// Counted first, so that a daemon that is leaving either refuses it or waits for it.
	c.server.running.Add(1)
	if c.server.isLeaving() {
		c.server.running.Add(-1)
		return errLeaving
	}
	if c.runs == nil {
		c.runs = map[string]*activeRun{}
	}
	c.runs[string(id)] = run
	c.unanswered++
	c.working.Add(1)
	return nil
}

func (c *connection) freeID(id json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runs, string(id))
}

func (c *connection) delist() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered--
	c.working.Add(-1)
	c.server.running.Add(-1)
	if c.unanswered == 0 && c.halfClosed {
		c.conn.Close()
	}
}

// awaitRuns returns when the last run is answered, or the caller has gone altogether.
func (c *connection) awaitRuns() {
	c.mu.Lock()
	c.halfClosed = true
	none := c.unanswered == 0
	c.mu.Unlock()
	raw, err := c.conn.SyscallConn()
	if none || err != nil || c.conn.SetReadDeadline(time.Time{}) != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		events := []unix.PollFd{{Fd: int32(fd)}}
		for {
			if _, err := unix.Poll(events, 0); !errors.Is(err, unix.EINTR) {
				return err != nil || events[0].Revents != 0
			}
		}
	})
}

func (c *connection) control(r request) (any, error) {
	var params struct {
		ID     json.RawMessage `json:"id"`
		Signal int             `json:"signal"`
		client.Size
	}
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	c.mu.Lock()
	run := c.runs[string(params.ID)]
	c.mu.Unlock()
	switch {
	case run == nil:
		return nil, errorf(client.CodeInvalidParams, "no run with that id is under way on this connection")
	case r.Method == "cancel":
		run.cancel(errCancelled)
	case r.Method == "resize":
		offer(run.resized, params.Size)
	case params.Signal < 1 || params.Signal > 64:
		return nil, errorf(client.CodeInvalidParams, "%d is no signal's number", params.Signal)
	default:
		offer(run.signals, os.Signal(syscall.Signal(params.Signal)))
	}
	return struct{}{}, nil
}

// offer drops an event where several are waiting, as the kernel merges signals.
func offer[T any](to chan<- T, event T) {
	select {
	case to <- event:
	default:
	}
}

// An outputStream sends what is written to it as notifications. A slow reader
// holds its own command back, as a pipe would, and nobody else's.
type outputStream struct {
	connection *connection
	id         json.RawMessage
	name       string
}

func (o *outputStream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	notification := message{Method: "output", Params: map[string]any{"id": o.id, "stream": o.name, "data": p}}
	if err := o.connection.write(notification, time.Time{}); err != nil {
		return 0, err
	}
	return len(p), nil
}
