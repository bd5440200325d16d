package approvals

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Poll is how often a watcher looks for requests, and a connection for its answer.
const Poll = 50 * time.Millisecond

func (s Store) watchFile() string { return filepath.Join(s.dir, "watching") }

// Watch says that a person is watching, until the result is closed or this process ends.
func (s Store) Watch() (io.Closer, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.watchFile(), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		file.Close()
		return nil, &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return file, nil
}

// Watched reports whether another process is in Watch. Unlike flock, these locks can be seen without being taken.
func (s Store) Watched() bool {
	file, err := os.Open(s.watchFile())
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// Ask lists a request and waits for the answer, as long as someone watches and ctx lasts.
func (s Store) Ask(ctx context.Context, request Request) (yes bool) {
	request, err := s.Wait(request)
	if err != nil {
		return false
	}
	ticker := time.NewTicker(Poll)
	defer ticker.Stop()
	// An approval is written before its request is removed.
	for ctx.Err() == nil && s.Watched() && s.read(waiting, request.Scope.Subject, &Request{}) == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	_ = s.Dismiss(request.ID) // it is gone already if it was answered
	how, _, err := s.Claim(Claim{Scope: request.Scope})
	return err == nil && how != ""
}
