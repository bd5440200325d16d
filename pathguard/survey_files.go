package pathguard

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// A node is what a survey knows of a path. Only a link has a target.
type node struct {
	folder bool
	target string
}

// resolve is Resolve through the survey's memory. It returns "" for a path that
// is relative or can't be resolved, and trusts none that passes a link which a
// command could have made. With watch set, a new link on the way makes the Guard stale.
func (s *survey) resolve(path string, watch bool) (resolved string, trusted bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	if filepath.Clean(path) == path && !beneath.Is(path, "/proc") && !beneath.Is(path, "/dev") && s.linkFree(path) {
		for dir := parentOf(path); watch && dir != ""; dir = parentOf(dir) {
			if s.nodes[dir].folder {
				s.watchIfOurs(dir)
				break
			}
		}
		return path, true
	}
	trusted = true
	resolved, _ = walk("", path, true, func(step string) (string, error) {
		dir := parentOf(step)
		if watch && s.node(dir).folder {
			s.watchIfOurs(dir)
		}
		target := s.node(step).target
		if target != "" {
			zone := s.region(dir)
			trusted = trusted && zone != effect.Workspace && zone != effect.Temp && zone != effect.Cache && !covers(s.write, dir)
		}
		return target, nil
	})
	return resolved, trusted
}

func (s *survey) linkFree(path string) bool {
	return s.nodes[path].folder || s.linkFree(parentOf(path)) && s.node(path).target == ""
}

// node looks at a path whose folder is resolved.
func (s *survey) node(path string) node {
	n, known := s.nodes[path]
	if known || path == "" || !s.node(parentOf(path)).folder || s.unlisted(path) {
		return n
	}
	var st unix.Stat_t
	if unix.Lstat(path, &st) == nil {
		n.folder = st.Mode&unix.S_IFMT == unix.S_IFDIR
		if st.Mode&unix.S_IFMT == unix.S_IFLNK {
			n.target, _ = os.Readlink(path)
		}
	}
	s.nodes[path] = n
	return n
}

// unlisted saves a system call for each of the many tools that a user doesn't have.
func (s *survey) unlisted(path string) bool {
	dir := parentOf(path)
	// On macOS a name that is listed in another case is still there.
	if !beneath.Is(dir, s.home) || runtime.GOOS == "darwin" {
		return false
	}
	l, known := s.listings[dir]
	if !known {
		l = list(dir)
		s.listings[dir] = l
	}
	kind, found := l.find(filepath.Base(path))
	return l.complete() && (!found || kind != fs.ModeDir && kind != fs.ModeSymlink)
}

// watchIfOurs leaves out the system's folders, whose links only root can change.
func (s *survey) watchIfOurs(path string) {
	if _, known := s.watched[path]; !known && (beneath.Is(path, s.home) || s.region(path) == effect.Workspace) {
		s.watch(path)
	}
}

func (s *survey) watch(path string) {
	if _, known := s.watched[path]; !known {
		stamp, _ := filecache.Stat(path)
		s.watched[path] = stamp
		s.unsettled = s.unsettled || !stamp.Settled()
	}
}
