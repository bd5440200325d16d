// Package atomicfile changes a file so that a reader sees the old text or the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// Update replaces a file's text with what change makes of it, one process at a
// time. A missing file's text is nil. A link to a file is followed and stays a link.
func Update(path string, change func(old []byte) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The folder is locked, since the file itself is about to be another.
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := change(old)
	if err != nil {
		return err
	}
	return Replace(path, text)
}

// Replace keeps the file's mode and owner. A new file is for its owner alone.
func Replace(path string, text []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".gatekeeper-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = draft.Chown(int(owner.Uid), int(owner.Gid))
		_ = draft.Chmod(info.Mode().Perm())
	}
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
