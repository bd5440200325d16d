package treewatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// retryAfter is how long a tree that can't be watched is left alone.
	retryAfter = time.Minute
	// drainPause lets events gather between background reads, so that a build doesn't wake us for each write.
	drainPause = 25 * time.Millisecond
)

// A tree is one inotify instance and its readers.
type tree struct {
	root  string
	users int // guarded by trees

	mu       sync.Mutex
	readers  []*Reader
	queue    *os.File // nil while the tree isn't watched
	fd       int      // of queue
	identity [2]uint64
	top      *folder
	// watched has several folders for one watch while a rename is only partly read, and for bind mounts.
	watched map[int32][]*folder
	limit   int
	failed  time.Time
	buffer  []byte
}

func (t *tree) changes(r *Reader) Changes {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue != nil && identify(t.root) != t.identity {
		t.stop()
	}
	t.drain()
	joins := !slices.Contains(t.readers, r)
	if joins {
		t.readers = append(t.readers, r)
		r.pending = Changes{All: true}
	}
	switch {
	case t.queue == nil && time.Since(t.failed) > retryAfter:
		t.giveUpOn(t.start())
	case t.queue != nil && joins:
		t.giveUpOn(t.extend(t.top, t.readers))
	}
	changes := r.pending
	r.pending = Changes{All: t.queue == nil}
	return changes
}

func (t *tree) forget(r *Reader) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readers = slices.DeleteFunc(t.readers, func(other *Reader) bool { return other == r })
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop()
}

func identify(path string) [2]uint64 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return [2]uint64{}
	}
	return [2]uint64{stat.Dev, stat.Ino}
}

func (t *tree) start() error {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	t.fd, t.queue = fd, os.NewFile(uintptr(fd), "inotify")
	t.identity, t.top, t.watched = identify(t.root), &folder{path: "."}, map[int32][]*folder{}
	t.limit, t.buffer = watchLimit(), make([]byte, 64<<10)
	if err := t.extend(t.top, t.readers); err != nil {
		return err
	}
	if t.top.watch == 0 {
		t.stop()
		return nil
	}
	go t.keepDrained(t.queue)
	return nil
}

// stop drops all watches. The next question starts them afresh.
func (t *tree) stop() {
	if t.queue != nil {
		// Closing an inotify instance waits for the kernel to free its watches, which takes milliseconds.
		go t.queue.Close() //nolint:errcheck // nothing was written
	}
	t.queue, t.top, t.watched = nil, nil, nil
	for _, r := range t.readers {
		r.pending = Changes{All: true}
	}
}

func (t *tree) giveUpOn(err error) {
	if err != nil {
		t.stop()
		t.failed = time.Now()
	}
}

// keepDrained reads events between questions, so that a long build doesn't overflow the queue.
func (t *tree) keepDrained(queue *os.File) {
	conn, err := queue.SyscallConn()
	for err == nil {
		err = conn.Read(func(fd uintptr) bool {
			waiting, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			return waiting > 0 || err != nil
		})
		time.Sleep(drainPause)
		t.mu.Lock()
		if t.queue == queue {
			t.drain()
		} else {
			err = os.ErrClosed
		}
		t.mu.Unlock()
	}
}

// drain is the barrier. The kernel queues an event before the call that caused it returns, so reading what is queued
// now sees every finished change. It stops there, since a busy writer may never let the queue run dry.
func (t *tree) drain() {
	if t.queue == nil {
		return
	}
	waiting, err := unix.IoctlGetInt(t.fd, unix.TIOCINQ)
	for err == nil && waiting > 0 && t.queue != nil {
		var n int
		if n, err = unix.Read(t.fd, t.buffer); err == nil {
			waiting -= n
			err = t.dispatch(t.buffer[:n])
		} else if errors.Is(err, unix.EINTR) {
			err = nil
		}
	}
	t.giveUpOn(err)
}

func (t *tree) dispatch(events []byte) error {
	for len(events) >= unix.SizeofInotifyEvent {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]
		if mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 || watch == t.top.watch && mask&selfEvents != 0 {
			t.stop()
			return nil
		}
		for _, f := range slices.Clone(t.watched[watch]) {
			if err := t.handle(f, name, mask); err != nil {
				return err
			}
		}
	}
	return nil
}

// handle passes on one event in folder f, and keeps the watches in step with it.
func (t *tree) handle(f *folder, name string, mask uint32) error {
	if f.watch == 0 || name == "" && f != t.top {
		return nil // the parent's watch reports what happens to the folder itself
	}
	kind, isFolder := Touched, mask&unix.IN_ISDIR != 0 && name != ""
	switch {
	case mask&nameEvents != 0:
		kind = Named
	case mask&writeEvents != 0:
		kind = Written
	case isFolder && f.children[name].incomplete():
		kind = Named // a new mode may have opened what could not be read
	case name == "" && f.incomplete():
		t.stop()
		return nil
	}
	for _, r := range f.readers {
		if slices.Contains(t.readers, r) {
			r.note(f.join(name), kind)
		}
	}
	if kind != Named {
		return nil
	}
	t.drop(f.children[name])
	delete(f.children, name)
	if isFolder && mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) == 0 {
		return t.enter(f, name)
	}
	return nil
}
