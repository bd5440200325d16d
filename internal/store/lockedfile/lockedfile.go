// Package lockedfile opens a private state file for one process at a time.
//
// Unlike gofrs/flock it hands over the locked file itself, and copes with a
// file that is renamed away by the holder before.
package lockedfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds the wait for a holder that was stopped, as by Ctrl-Z.
const patience = 5 * time.Second

var errHeld = errors.New("another process holds its lock and does not let go")

// A File is open and locked.
type File struct{ *os.File }

// Close unlocks and closes the file. Closing alone would leave the lock with
// any child that has been forked meanwhile and has yet to exec.
func (f File) Close() error {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
	return f.File.Close()
}

// Open opens and locks path, and returns its size.
// With os.O_CREATE it makes the file 0600, and missing folders 0700.
func Open(path string, flags int) (File, int64, error) {
	deadline := time.Now().Add(patience)
	for {
		fd, err := open(path, flags)
		if err != nil {
			return File{}, 0, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		var held, named unix.Stat_t
		if err = lock(fd, deadline); err == nil {
			err = unix.Fstat(fd, &held)
		}
		if err == nil && unix.Stat(path, &named) == nil && held.Ino == named.Ino {
			return File{os.NewFile(uintptr(fd), path)}, held.Size, nil
		}
		_ = unix.Close(fd)
		if err == nil && time.Now().After(deadline) {
			err = errHeld
		}
		if err != nil {
			return File{}, 0, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

// open avoids os.OpenFile, which spends several system calls on the poller.
func open(path string, flags int) (int, error) {
	flags |= unix.O_CLOEXEC | unix.O_NOFOLLOW
	fd, err := unix.Open(path, flags, 0o600)
	if errors.Is(err, unix.ENOENT) && flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return -1, err
		}
		return unix.Open(path, flags, 0o600)
	}
	return fd, err
}

func lock(fd int, deadline time.Time) error {
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return err
		}
		if time.Now().After(deadline) {
			return errHeld
		}
		time.Sleep(pause)
	}
}
