package daemon

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// maxAttached is how many descriptors may wait for their request.
const maxAttached = 8

var (
	errHungUp  = errors.New("the caller hung up")
	errTooLong = errorf(client.CodeInvalidRequest, "the request is longer than %d bytes", client.MaxRequest)
)

// A connection is one caller. Its requests are answered in order, but for runs,
// which go on beside the others.
type connection struct {
	server *server
	conn   *net.UnixConn
	peer   *peer
	ctx    context.Context

	// attached, midLine and served belong to the goroutine that reads.
	attached []*os.File
	midLine  time.Time
	served   bool

	writing sync.Mutex
	// working counts the requests under way.
	working atomic.Int32

	mu         sync.Mutex
	runs       map[string]*activeRun
	unanswered int
	halfClosed bool
}

func newConnection(s *server, conn *net.UnixConn) *connection {
	return &connection{server: s, conn: conn}
}

func (c *connection) atRest() bool { return c.working.Load() == 0 }

func (c *connection) serve() {
	defer c.server.forget(c)
	defer c.conn.Close()
	var err error
	if c.peer, err = identify(c.conn); err != nil {
		c.server.Log.Warn().Err(err).Msg("refused a connection")
		c.respond(nullID, nil, errorf(client.CodeConfined, "%v", err))
		return
	}
	defer c.peer.close()
	ctx, cancel := context.WithCancelCause(c.server.commands)
	defer cancel(errHungUp)
	c.ctx = ctx

	err = c.readRequests()
	for _, file := range c.attached {
		file.Close()
	}
	// A caller such as socat closes its own half, and still waits for answers.
	if errors.Is(err, io.EOF) {
		c.awaitRuns()
	}
}

func (c *connection) readRequests() error {
	lines := bufio.NewReaderSize(c, 8<<10)
	for {
		line, err := c.readLine(lines)
		switch {
		case errors.Is(err, errTooLong):
			c.respond(nullID, nil, err)
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.respond(nullID, nil, errorf(client.CodeInvalidRequest, "the request's line was not finished in %v", c.server.Patience))
			return err
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case len(bytes.TrimSpace(line)) > 0:
			c.handle(line)
		}
		if errors.Is(err, io.EOF) {
			return err
		}
	}
}

// readLine skips to the end of a line that is too long, in bounded memory.
func (c *connection) readLine(lines *bufio.Reader) (line []byte, err error) {
	c.midLine = time.Time{}
	if _, err := lines.Peek(1); err != nil {
		return nil, err
	}
	c.midLine = time.Now()
	for length := 0; ; {
		piece, err := lines.ReadSlice('\n')
		if length += len(piece); length <= client.MaxRequest {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case length > client.MaxRequest && (err == nil || errors.Is(err, io.EOF)):
			return nil, errTooLong
		default:
			return line, err
		}
	}
}

// Read reads the socket, and keeps the descriptors that come with the bytes.
func (c *connection) Read(p []byte) (int, error) {
	var deadline time.Time
	if !c.midLine.IsZero() {
		deadline = c.midLine.Add(c.server.Patience)
	}
	if err := c.conn.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	var control [64]byte
	n, controlLength, _, _, err := c.conn.ReadMsgUnix(p, control[:])
	if err != nil {
		return 0, err
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:controlLength])
	for _, message := range messages {
		descriptors, _ := syscall.ParseUnixRights(&message)
		for _, fd := range descriptors {
			if len(c.attached) == maxAttached {
				syscall.Close(fd)
			} else {
				c.attached = append(c.attached, os.NewFile(uintptr(fd), "stdin"))
			}
		}
	}
	return n, nil
}

func (c *connection) handle(line []byte) {
	c.working.Add(1)
	defer c.working.Add(-1)
	c.server.requests.Add(1)
	r, err := parseRequest(line)
	if r.Method == "run" && !bytes.HasSuffix(line, []byte("\n")) {
		// Its sender may take it for unsent, and run the command elsewhere.
		err = errorf(client.CodeInvalidRequest, "a run request must end with a newline")
	}
	var result any
	if err == nil {
		result, err = c.guarded(func() (any, error) { return c.dispatch(r) })
	}
	c.served = c.served || err == nil
	c.server.touch(err == nil)
	if result != (answerLater{}) || err != nil {
		c.respond(r.ID, result, err)
	}
}

// answerLater is the result of a request that has a goroutine of its own.
type answerLater struct{}

// guarded keeps one request's panic from the other callers.
func (c *connection) guarded(work func() (any, error)) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			result, err = nil, fmt.Errorf("internal error (please report it): %v", cause)
			c.server.Log.Error().Msg(gate.Sanitize(nil, err.Error()))
		}
	}()
	return work()
}

func (c *connection) respond(id json.RawMessage, result any, err error) {
	if id == nil {
		return
	}
	response := message{ID: id, Result: result}
	if err != nil {
		code := client.CodeFailed
		if known, ok := errors.AsType[*client.Error](err); ok {
			code = known.Code
		}
		response = message{ID: id, Error: &client.Error{Code: code, Message: gate.Sanitize(nil, err.Error())}}
	}
	if c.write(response, time.Now().Add(c.server.Patience)) != nil {
		// Half a message may have gone out, so nothing more can be.
		c.conn.Close()
	}
}

func (c *connection) write(m message, deadline time.Time) error {
	m.Version = "2.0"
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.conn.SetWriteDeadline(deadline); err != nil {
		return err
	}
	_, err := c.conn.Write(line.Bytes())
	return err
}
