package daemon

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settleTime lets an editor finish its truncating, writing and renaming.
	settleTime = 50 * time.Millisecond
	// maxWatched bounds our share of the user's inotify watches.
	maxWatched = 512
)

// A fileWatch reloads a policy as soon as it is saved, so that the log tells of a
// mistake at once. It also sends the daemon away if its socket is removed.
type fileWatch struct {
	server  *server
	watcher *fsnotify.Watcher

	mu    sync.Mutex
	files map[string]bool
}

func (s *server) watchFiles() *fileWatch {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		s.Log.Warn().Err(err).Msg("can't watch files: a changed policy is loaded at the next request")
	}
	w := &fileWatch{server: s, watcher: watcher, files: map[string]bool{}}
	w.add([]string{s.dirs.Socket})
	return w
}

// add watches the folders, since an editor's rename replaces the file. One that
// doesn't exist is skipped: each request looks at the files anyway.
func (w *fileWatch) add(files []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, file := range files {
		if w.watcher != nil && (w.files[file] || len(w.files) < maxWatched) && w.watcher.Add(filepath.Dir(file)) == nil {
			w.files[file] = true
		}
	}
}

func (w *fileWatch) concerns(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.files[path]
}

func (w *fileWatch) serve() {
	if w.watcher == nil {
		return
	}
	s := w.server
	var settled <-chan time.Time
	for {
		select {
		case event, open := <-w.watcher.Events:
			switch {
			case !open:
				return
			case event.Name == s.dirs.Socket || event.Name == filepath.Dir(s.dirs.Socket):
				if !s.socket.isAt(s.dirs.Socket) {
					s.leave("its socket was removed")
				}
			case w.concerns(event.Name):
				settled = time.After(settleTime)
			}
		case <-w.watcher.Errors:
			settled = time.After(settleTime)
		case <-settled:
			s.gate.Reload()
		}
	}
}

func (w *fileWatch) close() {
	if w.watcher != nil {
		w.watcher.Close()
	}
}
