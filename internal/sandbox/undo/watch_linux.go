// Package undo compares protected files with what they were, and takes back what
// a command did to them. It moves the changed version aside and deletes nothing.
//
// The kernel doesn't tell an ordinary user who wrote a file. A change is left
// alone if no running command could have made it: none may write there, a mount
// was in the way, or all of them wrote less meanwhile than the change took.
package undo

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// A Watch holds one workspace's protected files, for all its commands. With a
// copy each, one command could take another's tampering for the original.
type Watch struct {
	mu       sync.Mutex
	files    map[string]snapshot
	suspects []*Suspect
}

// A Suspect is a command that can write where protected files lie.
type Suspect struct {
	// Paths are protected from it.
	Paths []string
	// Granted are protected paths that it may change.
	Granted []string
	// Lent are those of Paths that are not put back in its first seconds, unless it
	// has company: a rebase stops if a file changes under it.
	Lent []string
	// Job is set once it runs in the background.
	Job bool
	// Dormant, if set, reports whether a path's deletion opens nothing.
	Dormant func(path string) bool
	// GitConfig lets it change more keys of a git config.
	GitConfig bool
	// AsideDirs are tried in turn.
	AsideDirs []string
	// Activity returns what it has written so far, if that is known.
	Activity func() (Activity, bool)
	// Report is told of each change that it may have made.
	Report func(Change)

	// history has its activity ahead of each of its last checks, newest last.
	history []sample
	atStart map[string]snapshot
	mounted map[string]uint64
}

const (
	maxHistory = 32
	loanTime   = 5 * time.Second
)

type sample struct {
	Activity
	time time.Time
}

// Activity counts the bytes of a command's write calls, and those bound for storage.
type Activity struct{ Written, Dirtied int }

// A Change is a protected path that is not what it was.
type Change struct {
	Path string
	// Blamed is false where the change looked like someone else's, and was left.
	Blamed bool
	// Aside is where the changed version went, unless the change was a deletion.
	Aside string
	Err   error
}

// Add starts watching for a command that is about to start.
func (w *Watch) Add(s *Suspect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.files == nil {
		w.files = map[string]snapshot{}
	}
	s.history, s.atStart = []sample{{time: time.Now()}}, map[string]snapshot{}
	for _, path := range s.Paths {
		if slices.ContainsFunc(w.suspects, func(other *Suspect) bool { return other.watches(path) }) {
			w.check(path, false)
		} else {
			w.files[path] = take(path, w.files[path].node)
		}
		s.atStart[path] = w.files[path]
	}
	w.suspects = append(w.suspects, s)
}

// Mounted records the inode that a read-only mount covers at each path.
func (w *Watch) Mounted(s *Suspect, paths []string, inodes []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.mounted = map[string]uint64{}
	for i, inode := range inodes {
		s.mounted[paths[i]] = uint64(inode)
	}
}

// Check looks at a suspect's paths; activity is what it had done just before.
// It is final when bash has exited, and what is left is a job.
// Deletions wait for a final check, since a folder may be on its way out whole.
func (w *Watch) Check(s *Suspect, activity Activity, final bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	started := time.Now()
	onLoan := !final && len(s.Lent) > 0 && len(w.suspects) == 1 && len(s.history) == 1 && started.Sub(s.history[0].time) < loanTime
	for _, path := range s.Paths {
		if !onLoan || !slices.Contains(s.Lent, path) {
			w.check(path, final)
		}
	}
	s.Job = s.Job || final
	if !onLoan { // else what it writes meanwhile would not count against it
		s.history = append(s.history[max(len(s.history)-maxHistory, 0):], sample{activity, started})
	}
}

// Remove checks a last time for a command that has ended.
func (w *Watch) Remove(s *Suspect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range s.Paths {
		w.check(path, true)
	}
	for _, path := range s.Granted {
		if last, watched := w.files[path]; watched {
			w.files[path] = take(path, last.node)
		}
	}
	w.suspects = slices.DeleteFunc(w.suspects, func(other *Suspect) bool { return other == s })
}

func (s *Suspect) watches(path string) bool {
	_, ok := s.atStart[path]
	return ok
}

func (w *Watch) check(path string, final bool) {
	was := w.files[path]
	now := take(path, was.node)
	if now.sealed && !was.sealed {
		unseal(filepath.Dir(path))
		now = take(path, was.node)
	}
	differences := compare(path, was.node, now.node)
	if now.diverted && !was.diverted {
		differences = []difference{{path: path, was: was.node}}
	}
	var suspects []*Suspect
	for _, s := range w.suspects {
		if len(differences) == 0 || slices.Contains(s.Granted, path) {
			w.files[path] = now
			return
		}
		if s.watches(path) && !s.heldOff(path, was, now) {
			suspects = append(suspects, s)
		}
	}
	differences = slices.DeleteFunc(differences, func(d difference) bool {
		return d.isHarmlessConfig(slices.ContainsFunc(w.suspects, func(s *Suspect) bool { return s.GitConfig })) ||
			d.now == nil && !now.diverted && isUsersDeletion(path, suspects)
	})
	if len(suspects) == 0 || now.node == nil && !now.diverted && wentWithItsFolder(path) {
		w.files[path] = now
		return
	}
	// The snapshot moves on only by what is accepted, never by looking again: a job may be racing.
	for _, d := range differences {
		if d.now == nil && !now.diverted && !final || settle(d, suspects) {
			now = now.with(strings.TrimPrefix(d.path, path), d.was)
			now.diverted = was.diverted
		}
	}
	w.files[path] = now
}

// with returns the snapshot with the node at a relative path replaced.
func (s snapshot) with(path string, replacement *node) snapshot {
	if path == "" {
		s.node = replacement
		return s
	}
	if !s.is(unix.S_IFDIR) || s.children == nil {
		s.node = &node{stat: unix.Statx_t{Mode: unix.S_IFDIR | 0o755}, children: map[string]*node{}}
	}
	name, _, _ := strings.Cut(path[1:], "/")
	s.children[name] = snapshot{node: s.children[name]}.with(path[1+len(name):], replacement).node
	return s
}

// heldOff reports whether the suspect's mount still covered the path. The mount
// is lost when someone outside replaces the file, and bypassed by replacing its folder.
func (s *Suspect) heldOff(path string, was, now snapshot) bool {
	start := s.atStart[path]
	return start.node != nil && s.mounted[path] == start.inode() && was.inode() == start.inode() && now.folder == start.folder
}

// isUsersDeletion gives the user the benefit of the doubt while only jobs run. A
// deletion takes no writing, so nothing tells who made it.
func isUsersDeletion(path string, suspects []*Suspect) bool {
	return !slices.ContainsFunc(suspects, func(s *Suspect) bool { return !s.Job || s.Dormant == nil || !s.Dormant(path) })
}

// wentWithItsFolder reports whether the project or repository that the path served is gone.
func wentWithItsFolder(path string) bool {
	folder := filepath.Dir(path)
	if name := filepath.Base(folder); name != ".git" && strings.HasPrefix(name, ".") {
		folder = filepath.Dir(folder)
	}
	fd, err := beneath.Open(folder, unix.O_DIRECTORY)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err != nil
}

// settle undoes a difference if a suspect may have made it, and reports whether one may have.
func settle(d difference, suspects []*Suspect) bool {
	blamed := slices.DeleteFunc(slices.Clone(suspects), func(s *Suspect) bool { return s.wroteTooLittle(d) })
	change := Change{Path: d.path, Blamed: len(blamed) > 0}
	if change.Blamed {
		change.Aside, change.Err = d.undo(blamed[0].AsideDirs)
		suspects = blamed
	}
	for _, s := range suspects {
		s.Report(change)
	}
	return change.Blamed
}

func (s *Suspect) wroteTooLittle(d difference) bool {
	if filepath.Base(d.path) == "commondir" { // nobody writes one by hand
		return false
	}
	needed, born := d.bytesNeeded()
	for _, before := range slices.Backward(s.history) {
		if born.IsZero() || before.time.Before(born) {
			after, known := s.Activity()
			written := after.Written - before.Written
			// What a dev server sends to its browser and its log is not what filled a new file.
			return known && after.Dirtied == before.Dirtied && written >= 0 && (written < needed || needed > 0 && !born.IsZero() && d.tookPages())
		}
	}
	return false // an old file, renamed into place
}
