package checkpoint

import (
	"maps"
	"sync/atomic"

	"github.com/gatekeeper/gatekeeper/internal/store/treewatch"
)

// A watch spares a process that lasts the walk of the workspace.
type watch struct {
	readers map[string]*treewatch.Reader // by root
	// mustWalk is set while the mirror may lack something that the kernel will not report again.
	mustWalk bool
	// exceptions is a copy of the tree's, for the watcher's goroutine.
	exceptions atomic.Pointer[map[string]bool]
}

func (w *watch) close() {
	for _, reader := range w.readers {
		reader.Close()
	}
	w.readers = nil
}

// watchIsStale reports whether a folder is held that the watcher skips.
func (s *Store) watchIsStale() bool {
	watched := s.watch.exceptions.Load()
	return s.options.Watch && (watched == nil || !maps.Equal(*watched, s.tree.exceptions))
}

// reported returns what has changed since the last call, as far as the kernel says, and whether that is all.
func (s *Store) reported() (paths map[string]treewatch.Kind, complete bool) {
	w := &s.watch
	if !s.options.Watch {
		return nil, false
	}
	if s.watchIsStale() {
		exceptions := maps.Clone(s.tree.exceptions)
		w.exceptions.Store(&exceptions)
		w.readers["."].Reconsider()
	}
	if w.readers == nil {
		w.readers = map[string]*treewatch.Reader{".": treewatch.Watch(s.options.Workspace, treewatch.Interest{
			Content: true,
			Skip: func(folder string) bool {
				return mayBeGenerated(folder) && !(*w.exceptions.Load())[folder] || s.excludes(folder)
			},
		})}
	}
	paths, complete = map[string]treewatch.Kind{}, !w.mustWalk
	for root := range s.tree.roots {
		if w.readers[root] == nil {
			w.readers[root] = treewatch.Watch(root, treewatch.Interest{Content: true})
		}
		changes := w.readers[root].Changes()
		complete = complete && !changes.All
		for path, kind := range changes.Paths {
			if path == "." {
				paths[root] = kind
			} else {
				paths[join(root, path)] = kind
			}
		}
	}
	return paths, complete
}
