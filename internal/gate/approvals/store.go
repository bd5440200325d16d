package approvals

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const formatVersion = 1

// The folders of a store.
const (
	tickets       = "tickets"       // by id
	waiting       = "waiting"       // by subject
	approved      = "approved"      // by subject
	dialogs       = "dialogs"       // by receipt
	conversations = "conversations" // by conversation
)

// A Store keeps one file for each ticket, request and approval, so that a run
// can read its ticket where it may neither write nor lock.
type Store struct {
	dir string
	now func() time.Time
}

// In returns the store in gatekeeper's state folder. It creates nothing.
func In(state string) Store { return Store{filepath.Join(state, "approvals"), time.Now} }

// An envelope is the content of every file.
type envelope struct {
	Version int             `json:"version"`
	Expires time.Time       `json:"expires"`
	Entry   json.RawMessage `json:"entry"`
}

// read returns fs.ErrNotExist for an entry that has expired, too.
func (s Store) read(folder, name string, entry any) error {
	path := filepath.Join(s.dir, folder, name)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var stored envelope
	if err := json.Unmarshal(content, &stored); err != nil {
		return fmt.Errorf("%s is damaged, and can be removed: %w", path, err)
	}
	if stored.Version != formatVersion {
		return fmt.Errorf("%s has format version %d, and this gatekeeper reads version %d", path, stored.Version, formatVersion)
	}
	if !s.now().Before(stored.Expires) {
		return fs.ErrNotExist
	}
	return json.Unmarshal(stored.Entry, entry)
}

// write needs the lock. It dates the file to its expiry, so that sweep opens none.
func (s Store) write(folder, name string, entry any, expires time.Time) error {
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	content, err := json.Marshal(envelope{formatVersion, expires, encoded})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.dir, folder), 0o700); err != nil {
		return err
	}
	s.sweep(folder)
	draft := filepath.Join(s.dir, "draft")
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := os.Chtimes(draft, expires, expires); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(s.dir, folder, name))
}

func (s Store) remove(folder, name string) error {
	return os.Remove(filepath.Join(s.dir, folder, name))
}

// sweep only tidies, so it ignores errors: read is what enforces the expiry.
func (s Store) sweep(folder string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, folder))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(s.now()) {
			_ = s.remove(folder, entry.Name())
		}
	}
}

// locked runs change while no other process or goroutine changes the store.
func (s Store) locked(change func() error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	return change()
}

// list returns the live entries of a folder.
func list[T any](s Store, folder string) ([]T, error) {
	files, err := os.ReadDir(filepath.Join(s.dir, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []T
	for _, file := range files {
		var entry T
		if err := s.read(folder, file.Name(), &entry); err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// Clear withdraws every ticket, request and approval, also those that last for a conversation.
func (s Store) Clear() error {
	return s.locked(func() error {
		var errs []error
		for _, folder := range [...]string{tickets, waiting, approved, dialogs, conversations} {
			errs = append(errs, os.RemoveAll(filepath.Join(s.dir, folder)))
		}
		return errors.Join(errs...)
	})
}

const idAlphabet = "abcdefghijklmnopqrstuvwxyz234567"

func newID(length int) string { return strings.ToLower(rand.Text()[:length]) }
