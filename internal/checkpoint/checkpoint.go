// Package checkpoint keeps the history of a workspace, and takes steps of it back.
//
// A Store mirrors the workspace, git's files included, in gatekeeper's state folder. It never runs git, follows no
// link, and writes to the workspace only in Undo. Each capture compares the workspace with the mirror, stores new
// content, and appends the differences to a journal under the step that made them. Any number of processes may use
// one store: each takes its lock, and first reads what the others have appended.
//
// docs/undo.md describes the files, and what survives which failure.
package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/lockedfile"
)

// The files of a store, besides its segments of content.
const (
	lockFile      = "lock"
	journalFile   = "journal"
	indexFile     = "index"
	workspaceFile = "workspace" // holds the workspace's path
	fullFile      = "full"      // exists while a small file is left out for want of room
	crowdedFile   = "crowded"   // and this while a large one is
	behindFile    = "behind"    // exists while the last capture is unfinished
	ownerPrefix   = "owner-"    // locked by a process that has steps under way
)

// Settings are what may differ from one use of a store to the next.
type Settings struct {
	Retention time.Duration
	// Size bounds the store, and MaxFile each file but git's objects, in bytes.
	Size, MaxFile int64
	// GitDir is the repository's shared folder, if that lies outside the workspace.
	GitDir string
}

// Options are fixed when a store is opened.
type Options struct {
	// State is gatekeeper's state folder. Workspace is absolute, and free of links.
	State, Workspace string
	// Exclude holds folders that are no part of the workspace even if they lie in it.
	Exclude []string
	// Watch is for a process that lasts. It then learns of changes from the kernel.
	Watch bool
}

// A Store is one workspace's history. It is safe for concurrent use.
type Store struct {
	options Options
	dir     string

	// turn is held together with the lock file, and guards all below it but the watch's own state.
	turn     chan struct{}
	waiting  atomic.Int32
	wanted   atomic.Pointer[Settings]
	progress struct{ done, total atomic.Int64 }
	closed   bool

	settings Settings
	journal  journal
	content  content
	tree     tree
	meta     meta
	open     map[int64]*openStep
	// mine holds the steps that this process has under way, with their changes so far.
	mine  map[int64][]Change
	owner *os.File
	// abandoned holds those of them whose End failed, perhaps without its turn.
	abandoned sync.Map

	watch   watch
	warming sync.Mutex
}

// Open returns a workspace's store. It touches no file until it is used.
func Open(options Options, settings Settings) *Store {
	s := &Store{options: options, dir: folderOf(options.State, options.Workspace), turn: make(chan struct{}, 1)}
	s.mine = map[int64][]Change{}
	s.Configure(settings)
	return s
}

func folderOf(state, workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(state, "checkpoints", hex.EncodeToString(sum[:12]))
}

// Workspace returns the folder whose history this is.
func (s *Store) Workspace() string { return s.options.Workspace }

// Configure sets what later calls go by.
func (s *Store) Configure(settings Settings) { s.wanted.Store(&settings) }

// Progress says how many of its files the capture under way has stored.
func (s *Store) Progress() (done, total int64) {
	return s.progress.done.Load(), s.progress.total.Load()
}

// Exists reports whether anything has been kept of a workspace.
func Exists(state, workspace string) bool { return has(folderOf(state, workspace), journalFile) }

// LastUsed returns when a workspace's store was last written, or the zero time if it has none.
func LastUsed(state, workspace string) time.Time {
	info, err := os.Lstat(filepath.Join(folderOf(state, workspace), journalFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Full reports whether a workspace's last capture left a file out for want of room, and above which size.
func Full(state, workspace string) (above int64, full bool) {
	dir := folderOf(state, workspace)
	if has(dir, fullFile) {
		return 0, true
	}
	return largeFile, has(dir, crowdedFile)
}

// Behind reports whether a workspace's last capture is unfinished. It suits a process that can't take the lock.
func Behind(state, workspace string) bool { return has(folderOf(state, workspace), behindFile) }

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func (s *Store) path(name string) string { return s.dir + "/" + name }

// mark makes or removes a file whose existence is all that it says.
func (s *Store) mark(name string, on bool) {
	if !on {
		_ = unix.Unlink(s.path(name))
	} else if file, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		file.Close()
	}
}

// Close waits for the call under way. Steps that were not ended count as interrupted.
func (s *Store) Close() {
	s.waiting.Add(1)
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	s.watch.close()
	s.forget()
	if s.owner != nil {
		os.Remove(s.owner.Name())
		s.owner.Close()
	}
}

var errClosed = errors.New("the store is closed")

// locked calls work with the store locked, and up to date with its journal.
func (s *Store) locked(ctx context.Context, work func() error) (err error) {
	defer func() {
		if err != nil && !errors.As(err, new(UsageError)) {
			err = fmt.Errorf("the checkpoints of %s: %w", s.options.Workspace, err)
		}
	}()
	s.waiting.Add(1)
	select {
	case s.turn <- struct{}{}:
		s.waiting.Add(-1)
	case <-ctx.Done():
		s.waiting.Add(-1)
		return context.Cause(ctx)
	}
	defer func() { <-s.turn }()
	if s.closed {
		return errClosed
	}
	lock, err := lockFolder(ctx, s.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	sound := false
	defer func() {
		// After a failure or a panic, memory may hold what the journal doesn't.
		if !sound {
			s.forget()
		}
	}()
	if err := s.catchUp(); err != nil {
		return err
	}
	if wanted := *s.wanted.Load(); wanted != s.settings {
		s.settings, s.watch.mustWalk = wanted, true
		s.noteRetention()
	}
	err = work()
	if sound = !s.journal.failed; sound {
		s.saveIndexIfDue()
	}
	return err
}

// lockFolder waits for as long as ctx lets it, since another process may be making the first copy.
func lockFolder(ctx context.Context, dir string) (lockedfile.File, error) {
	path := dir + "/" + lockFile
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if errors.Is(err, unix.ENOENT) {
			if err = os.MkdirAll(dir, 0o700); err == nil {
				continue
			}
		}
		if err != nil {
			return lockedfile.File{}, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		var held, named unix.Stat_t
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		// A purge removes the file from under those who wait for it.
		if err == nil && unix.Fstat(fd, &held) == nil && unix.Lstat(path, &named) == nil && held.Ino == named.Ino {
			return lockedfile.File{File: os.NewFile(uintptr(fd), path)}, nil
		}
		_ = unix.Close(fd)
		if err != nil && !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return lockedfile.File{}, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		select {
		case <-ctx.Done():
			return lockedfile.File{}, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// forget drops all that was read, so that the next use reads it again.
func (s *Store) forget() {
	s.journal.close()
	s.content.close()
	s.content = content{dir: s.dir, chunks: map[digest]location{}}
	s.tree, s.meta, s.open = newTree(), meta{NextStep: 1}, map[int64]*openStep{}
	s.watch.mustWalk = true
}

// A UsageError is a request that can't be met as it stands, such as for a step that doesn't exist.
type UsageError string

func (e UsageError) Error() string { return string(e) }
