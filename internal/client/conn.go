package client

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// errTooLong is a request that was not sent.
var errTooLong = errors.New("the request is too long for the daemon")

// A Conn is a connection to a daemon. It has one call under way at a time.
type Conn struct {
	// PID is the daemon's process id, or 0 if that lies outside our namespace.
	PID int

	input   timedReader
	lines   *bufio.Reader
	sending sync.Mutex
}

// callID is the id of every call, since none overlaps another.
const callID = 1

// Close hangs up, which ends a command that is still running.
func (c *Conn) Close() error { return unix.Close(c.input.fd) }

// Call sends a request and waits for its result, for at most patience.
func (c *Conn) Call(method string, params, result any, patience time.Duration) error {
	c.input.deadline = time.Now().Add(patience)
	if err := c.send(callID, method, params, nil); err != nil {
		return err
	}
	return c.receive(result, nil)
}

// send writes a request, or with id 0 a notification.
func (c *Conn) send(id int, method string, params any, attached *os.File) error {
	line, err := json.Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id,omitempty"`
		Method  string `json:"method"`
		Params  any    `json:"params,omitempty"`
	}{"2.0", id, method, params})
	if err != nil {
		return err
	}
	if len(line) >= MaxRequest {
		return errTooLong
	}
	line = append(line, '\n')
	var rights []byte
	if attached != nil {
		rights = unix.UnixRights(int(attached.Fd()))
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(line) > 0 {
		n, err := unix.SendmsgN(c.input.fd, line, rights, nil, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return fmt.Errorf("writing to the daemon: %w", err)
		}
		line, rights = line[n:], nil
	}
	return nil
}

// receive reads up to the result, and hands on the notifications before it.
func (c *Conn) receive(result any, notified func(method string, params json.RawMessage) error) error {
	for {
		line, err := c.lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("reading from the daemon: %w", err)
		}
		var message struct {
			Method string          `json:"method"`
			Params json.RawMessage `json:"params"`
			Result json.RawMessage `json:"result"`
			Error  *Error          `json:"error"`
		}
		if err := json.Unmarshal(line, &message); err != nil {
			return fmt.Errorf("reading from the daemon: %w", err)
		}
		switch {
		case message.Error != nil:
			return message.Error
		case message.Method == "":
			return json.Unmarshal(message.Result, result)
		case notified != nil:
			if err := notified(message.Method, message.Params); err != nil {
				return err
			}
		}
	}
}

// A timedReader reads a descriptor until a deadline, if that is set. It spares
// the start of the runtime's poller, and leaves the descriptor's flags alone.
type timedReader struct {
	fd       int
	deadline time.Time
}

func (r *timedReader) Read(p []byte) (int, error) {
	for {
		wait := -1
		if !r.deadline.IsZero() {
			wait = int(max(millis(time.Until(r.deadline)), 0))
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}}, wait)
		if err == nil && n == 0 {
			return 0, os.ErrDeadlineExceeded
		}
		if err == nil {
			n, err = unix.Read(r.fd, p)
		}
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}
