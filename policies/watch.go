package policies

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

const maxFileSize = 1 << 20

// A stamp is the state in which a file or folder was read. It may be that of a missing one.
type stamp struct {
	path  string
	state filecache.Stamp
	// A file that was changed just before it was read can change again with the
	// same stamp. Until it has settled, it is read again and compared.
	read    func(path string) ([]byte, error)
	content []byte
	settled atomic.Bool
}

// Files lists the files and folders that the policy was read from, or would have been had they existed.
func (p *Policy) Files() []string {
	files := make([]string, len(p.stamps))
	for i, s := range p.stamps {
		files[i] = s.path
	}
	return files
}

// Stale reports whether any of Files has changed, come or gone since it was read, or the policy has Expired.
//
// Deprecated: Stale serves gatekeeper's cache; a gatekeeper.Gate follows edits by itself. It keeps working.
func (p *Policy) Stale() bool { return p.Expired() || slices.ContainsFunc(p.stamps, (*stamp).changed) }

func (s *stamp) changed() bool {
	if state, _ := filecache.Stat(s.path); state != s.state {
		return true
	}
	if s.settled.Load() {
		return false
	}
	settled := s.state.Settled()
	if content, _ := s.read(s.path); !bytes.Equal(content, s.content) {
		return true
	}
	s.settled.Store(settled)
	return false
}

// watch reads path, and has Stale look at it from now on.
func (p *Policy) watch(path string, read func(path string) ([]byte, error)) ([]byte, error) {
	s := &stamp{path: path, read: read}
	p.stamps = append(p.stamps, s)
	var err error
	s.state, err = filecache.Stat(path)
	s.settled.Store(s.state.Settled())
	if filecache.Missing(err) {
		// A policy whose link has lost its target is not one that was never there.
		if target, notLink := os.Readlink(path); notLink == nil {
			return nil, fmt.Errorf("%s is a link to %s, which doesn't exist", path, target)
		}
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	s.content, err = read(path)
	return s.content, err
}

// watchSpecs watches a folder of specs, and reports whether it holds any.
func (p *Policy) watchSpecs(folder string) (bool, error) {
	names, err := p.watch(folder, listSpecs)
	for name := range strings.SplitSeq(string(names), "/") {
		if name != "" {
			_, _ = p.watch(filepath.Join(folder, name), readFile) // NewSpecs reports what can't be read
		}
	}
	return len(names) > 0, ignoreAbsence(err)
}

func listSpecs(folder string) (names []byte, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".toml") {
			names = append(names, entry.Name()+"/"...)
		}
	}
	return names, err
}

func readFile(path string) ([]byte, error) { return filecache.Read(path, maxFileSize) }

// readNoLink is for the project's file. A link could lead to a file that commands
// may change, or to a secret that an error would then quote.
func readNoLink(path string) ([]byte, error) {
	if _, notLink := os.Readlink(path); notLink == nil {
		return nil, fmt.Errorf("%s is a link: a project's policy must be a file of its own", path)
	}
	return readFile(path)
}
