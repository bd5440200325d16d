package linux

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

const (
	tailSize = 16 << 10
	// maxBuffered is the most that a pipe can hold, so a drain ends even if a job keeps writing.
	maxBuffered = 1 << 20
	inputPollMS = 50
)

// An outlet copies one of a command's streams: to the caller while bash runs,
// and then to wherever its jobs' output goes.
type outlet struct {
	source *os.File
	// tail is the end of what the caller got. It may be read once drained is closed.
	tail    []byte
	drained chan struct{}
	next    chan io.Writer
	done    chan struct{}
}

// newOutlet takes over a descriptor that does not block.
func newOutlet(fd int, to io.Writer) *outlet {
	o := &outlet{
		source:  os.NewFile(uintptr(fd), "output"),
		drained: make(chan struct{}), next: make(chan io.Writer, 1), done: make(chan struct{}),
	}
	if to == nil {
		to = io.Discard
	}
	go func() {
		defer close(o.done)
		defer o.source.Close()
		open := o.copyUntilInterrupted(to, true)
		if !open {
			_ = o.source.Close() // so that a writer gets SIGPIPE, as in a pipeline
		}
		close(o.drained)
		if to := <-o.next; open && to != nil {
			o.copyUntilInterrupted(to, false)
		}
	}()
	return o
}

// interrupt has the outlet pass on what has been written so far, and stop.
func (o *outlet) interrupt() { _ = o.source.SetReadDeadline(time.Now()) }

// resume goes on with another writer, or ends the outlet if that is nil.
func (o *outlet) resume(to io.Writer) {
	_ = o.source.SetReadDeadline(time.Time{})
	o.next <- to
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (o *outlet) copyUntilInterrupted(to io.Writer, keepTail bool) (open bool) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	pass := func(data []byte) bool {
		if keepTail {
			if o.tail = append(o.tail, data[max(len(data)-tailSize, 0):]...); len(o.tail) > 2*tailSize {
				o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSize:]...)
			}
		}
		_, err := to.Write(data)
		return err == nil || !keepTail // a job outlives a broken log
	}
	for {
		n, err := o.source.Read(buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil || !pass(buffer[:n]) {
			return false
		}
	}
	for total := 0; total < maxBuffered; {
		var n int
		var err error
		withDescriptor(o.source, func(fd int) { n, err = unix.Read(fd, buffer[:]) })
		if n <= 0 {
			return errors.Is(err, unix.EAGAIN)
		}
		if total += n; !pass(buffer[:n]) {
			return false
		}
	}
	return true
}

// withDescriptor leaves the file's mode alone, which Fd would not.
func withDescriptor(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// newPipe returns a pipe whose near end does not block.
func newPipe(near int) (ends [2]int, err error) {
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return ends, os.NewSyscallError("pipe", err)
	}
	return ends, unix.SetNonblock(ends[near], true)
}

// openStreams returns the command's stdin, stdout and stderr, which the caller closes.
func (c *command) openStreams() (stdio []int, err error) {
	stdin, err := c.openStdin()
	if err != nil {
		return nil, err
	}
	stdio = []int{stdin}
	for _, to := range []io.Writer{c.spec.Stdout, c.spec.Stderr} {
		fd := stdio[len(stdio)-1]
		if c.spec.Terminal != nil || len(stdio) == 2 && sameWriter(c.spec.Stdout, c.spec.Stderr) {
			fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		} else if ends, failure := newPipe(0); failure == nil {
			fd, c.outlets = ends[1], append(c.outlets, newOutlet(ends[0], to))
		} else {
			err = failure
		}
		if err != nil {
			wire.CloseAll(stdio...)
			return nil, err
		}
		stdio = append(stdio, fd)
	}
	return stdio, nil
}

func (c *command) openStdin() (fd int, err error) {
	file, isFile := c.spec.Stdin.(*os.File)
	if c.spec.Stdin == nil || isFile && file == nil || c.spec.Terminal != nil && c.spec.Terminal.Input {
		return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if fd = -1; isFile {
		withDescriptor(file, func(source int) {
			var stat unix.Stat_t
			// A terminal would let output past the redactor, and a folder would lead round the mounts.
			if unix.Fstat(source, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR && !term.IsTerminal(source) {
				fd, err = unix.FcntlInt(uintptr(source), unix.F_DUPFD_CLOEXEC, 0)
			}
		})
	}
	if fd >= 0 || err != nil {
		return fd, err
	}
	ends, err := newPipe(1)
	if err != nil {
		return -1, err
	}
	input := os.NewFile(uintptr(ends[1]), "input")
	go func() {
		c.feed(input)
		_ = input.Close()
	}()
	c.atEnd(func() { _ = input.Close() })
	return ends[0], nil
}

// feed copies the caller's input until it ends or bash exits. It reads a file
// only when there is something to read, or it would swallow the next keystroke.
func (c *command) feed(to io.Writer) {
	file, isFile := c.spec.Stdin.(*os.File)
	for buffer := make([]byte, 32<<10); !isClosed(c.exited); {
		ready := 1
		if isFile {
			withDescriptor(file, func(fd int) { ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, inputPollMS) })
		}
		if ready <= 0 || isClosed(c.exited) {
			continue
		}
		n, err := c.spec.Stdin.Read(buffer)
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return
		}
	}
}

// attachTerminal takes over the master side of the command's terminal.
func (c *command) attachTerminal(master int) {
	o := newOutlet(master, c.spec.Stdout)
	c.outlets, c.terminal = append(c.outlets, o), o.source
	if c.spec.Terminal.Input && c.spec.Stdin != nil {
		go func() {
			const endOfInput = "\x04"
			if c.feed(o.source); !isClosed(c.exited) {
				_, _ = o.source.WriteString(endOfInput)
			}
		}()
	}
}

func (c *command) resize(size sandbox.WindowSize) {
	withDescriptor(c.terminal, func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A sharedWriter lets a job's two streams and its notes go to one writer.
type sharedWriter struct {
	mu sync.Mutex
	to io.WriteCloser // nil discards
}

func (w *sharedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to == nil {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (w *sharedWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to != nil {
		_ = w.to.Close()
		w.to = nil
	}
}

// sameWriter is a == b, which panics for types that can't be compared.
func sameWriter(a, b any) (same bool) {
	defer func() { _ = recover() }()
	return a == b
}
