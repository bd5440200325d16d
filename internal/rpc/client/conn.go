package client

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// errTooLong is a request that was not sent.
var errTooLong = errors.New("the request is too long for the daemon")

// A failure is an error with what was being done.
type failure struct {
	doing string
	cause error
}

func (f failure) Error() string { return f.doing + ": " + f.cause.Error() }
func (f failure) Unwrap() error { return f.cause }

// A Conn is a connection to a daemon. It has one call under way at a time.
type Conn struct {
	// PID is the daemon's process id, or 0 if that lies outside our namespace.
	PID int

	input   timedReader
	unread  bytes.Buffer
	sending sync.Mutex
}

// callID is the id of every call, since none overlaps another.
const callID = 1

// Close hangs up, which ends a command that is still running.
func (c *Conn) Close() error { return syscall.Close(c.input.fd) }

// Call sends a request and waits for its result, for at most patience. Both are JSON.
func (c *Conn) Call(method string, params []byte, patience time.Duration) (result []byte, err error) {
	c.input.deadline = time.Now().Add(patience)
	if err := c.send(callID, method, params, nil); err != nil {
		return nil, err
	}
	return c.receive(nil)
}

// send writes a request, or with id 0 a notification.
func (c *Conn) send(id int64, method string, params []byte, attached *os.File) error {
	line := append(object(nil).text("jsonrpc", "2.0").number("id", id).text("method", method).with("params", params), '\n')
	if len(line) > MaxRequest {
		return errTooLong
	}
	var rights []byte
	if attached != nil {
		rights = syscall.UnixRights(int(attached.Fd()))
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(line) > 0 {
		n, err := syscall.SendmsgN(c.input.fd, line, rights, nil, 0)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			return failure{"writing to the daemon", err}
		}
		line, rights = line[n:], nil
	}
	return nil
}

// receive reads up to the result, and hands on the notifications before it.
func (c *Conn) receive(notified func(method string, params value) error) (value, error) {
	for {
		line, err := c.readLine()
		if err != nil {
			return nil, failure{"reading from the daemon", err}
		}
		message := value(line).members()
		if refusal := message.get("error").members(); refusal != nil {
			code, _ := refusal.get("code").number()
			return nil, &Error{code, refusal.get("message").text()}
		}
		if result := message.get("result"); result != nil {
			return result, nil
		}
		method := message.get("method").text()
		if method == "" || notified == nil {
			return nil, errMalformed
		}
		if err := notified(method, message.get("params")); err != nil {
			return nil, err
		}
	}
}

// readLine's result is good until the next call.
func (c *Conn) readLine() ([]byte, error) {
	for searched := 0; ; {
		if i := bytes.IndexByte(c.unread.Bytes()[searched:], '\n'); i >= 0 {
			return c.unread.Next(searched + i + 1), nil
		}
		searched = c.unread.Len()
		c.unread.Grow(4096)
		room := c.unread.AvailableBuffer()
		n, err := c.input.Read(room[:cap(room)])
		if err != nil {
			return nil, err
		}
		c.unread.Write(room[:n])
	}
}

// A timedReader reads a descriptor until a deadline, if that is set. It spares
// the start of the runtime's poller, and leaves the descriptor's flags alone.
type timedReader struct {
	fd       int
	deadline time.Time
}

func (r *timedReader) Read(p []byte) (n int, err error) {
	for {
		wait := time.Hour
		if !r.deadline.IsZero() {
			wait = max(time.Until(r.deadline), 0)
		}
		ready, err := awaitInput(r.fd, wait)
		if ready {
			n, err = syscall.Read(r.fd, p)
		}
		switch {
		case errors.Is(err, syscall.EINTR), errors.Is(err, syscall.EAGAIN):
		case err != nil:
			return 0, err
		case ready && n == 0:
			return 0, io.EOF
		case ready:
			return n, nil
		case !r.deadline.IsZero():
			return 0, os.ErrDeadlineExceeded
		}
	}
}
