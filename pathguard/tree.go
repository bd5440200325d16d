package pathguard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/treewatch"
)

// largeTree is the number of folders from which a tree is worth a watcher, or a file that remembers it.
const largeTree = 500

// A tree is what a search knows of the folders below one root.
type tree struct {
	root   string
	filter *nameFilter

	mu      sync.Mutex
	watcher *treewatch.Reader
	closed  bool
	folders map[string]*folder
	// notable holds those of folders that have entries, so that an answer needn't go through all.
	notable map[string]*folder
	// unlisted holds the folders that could not be read, and why.
	unlisted map[string]error
	// whole is set once a walk has ended in time, and reread counts the folders that it had to read.
	whole  bool
	reread int
}

// A folder is the part of a listing that a search needs.
type folder struct {
	// stamp is empty where the folder could have changed without showing it.
	stamp string
	// entries are those that the filter wants, and children the folders to go into.
	entries  []listingEntry
	children []string
}

func (t *tree) file(f *folder, dir string, entry listingEntry) {
	if t.filter.wants(entry) {
		f.entries = append(f.entries, listingEntry{strings.Clone(entry.name), entry.kind})
	}
	if entry.kind == fs.ModeDir && !t.filter.skips(dir, entry.name) {
		f.children = append(f.children, strings.Clone(entry.name))
	}
}

// update brings the tree up to date, as far as it gets by the deadline.
func (t *tree) update(deadline time.Time) {
	for dir := range t.unlisted {
		// A change of mode is not reported, and a folder that can't be read has no watch.
		if unix.Access(dir, unix.R_OK|unix.X_OK) == nil {
			t.watcher.Reconsider()
			break
		}
	}
	changes := t.watcher.Changes()
	if _, rootChanged := changes.Paths["."]; changes.All || rootChanged || !t.whole {
		before := t.folders
		t.folders, t.notable, t.unlisted = make(map[string]*folder, len(before)), map[string]*folder{}, map[string]error{}
		t.whole, t.reread = true, 0
		t.walk(t.root, before, deadline)
		return
	}
	for _, name := range outermost(slices.Collect(maps.Keys(changes.Paths))) {
		t.revisit(t.root+"/"+name, deadline)
	}
}

// revisit forgets path and all below it, and looks at what is there now.
func (t *tree) revisit(path string, deadline time.Time) {
	dir, name := parentOf(path), filepath.Base(path)
	f := t.folders[dir]
	if f == nil {
		return
	}
	t.forget(path)
	f.stamp = ""
	f.entries = slices.DeleteFunc(f.entries, func(entry listingEntry) bool { return entry.name == name })
	f.children = slices.DeleteFunc(f.children, func(child string) bool { return child == name })
	if info, err := os.Lstat(path); err == nil {
		t.file(f, dir, listingEntry{name, info.Mode().Type()})
	} else if !filecache.Missing(err) {
		t.unlisted[dir] = err
	}
	if t.put(dir, f); slices.Contains(f.children, name) {
		t.walk(path, nil, deadline)
	}
}

func (t *tree) put(dir string, f *folder) {
	if t.folders[dir] = f; len(f.entries) > 0 {
		t.notable[dir] = f
	} else {
		delete(t.notable, dir)
	}
}

func (t *tree) forget(dir string) {
	if f := t.folders[dir]; f != nil {
		for _, child := range f.children {
			t.forget(dir + "/" + child)
		}
	}
	delete(t.folders, dir)
	delete(t.notable, dir)
	delete(t.unlisted, dir)
}

// walk adds top and all below it, and reads only the folders that differ from before. It goes
// breadth first, because secrets and nested repositories mostly lie near the top.
func (t *tree) walk(top string, before map[string]*folder, deadline time.Time) {
	const batch = 512
	for queue := []string{top}; len(queue) > 0; {
		dirs := queue[:min(len(queue), batch)]
		queue = queue[len(dirs):]
		found, errs := make([]*folder, len(dirs)), make([]error, len(dirs))
		inParallel(len(dirs), func(i int) { found[i], errs[i] = t.read(dirs[i], before[dirs[i]]) })
		for i, dir := range dirs {
			if errs[i] != nil {
				if !filecache.Missing(errs[i]) {
					t.unlisted[dir] = errs[i]
				}
				continue
			}
			if t.put(dir, found[i]); found[i] != before[dir] {
				t.reread++
			}
			for _, child := range found[i].children {
				queue = append(queue, dir+"/"+child)
			}
		}
		if len(queue) > 0 && len(t.folders) > largeTree && time.Now().After(deadline) {
			t.whole = false
			return
		}
	}
}

func (t *tree) read(dir string, before *folder) (*folder, error) {
	stamp, err := filecache.Stat(dir)
	if err != nil {
		return nil, err
	}
	key := stamp.Key()
	if before != nil && before.stamp == key {
		return before, nil
	}
	f := &folder{}
	if stamp.Settled() {
		f.stamp = key
	}
	entries, err := readEntries(dir, math.MaxInt)
	for _, entry := range entries {
		t.file(f, dir, entry)
	}
	return f, err
}

// gap says why the tree may hold more than was found, or returns "".
func (t *tree) gap() string {
	if !t.whole {
		return fmt.Sprintf("time ran out after %d folders of %s", len(t.folders), t.root)
	}
	for _, dir := range slices.Sorted(maps.Keys(t.unlisted)) {
		// No command gets into another user's closed folder, such as a container's data.
		var st unix.Stat_t
		if unix.Lstat(dir, &st) == nil && int(st.Uid) != os.Geteuid() && errors.Is(unix.Access(dir, unix.X_OK), unix.EACCES) {
			continue
		}
		var cause unix.Errno
		errors.As(t.unlisted[dir], &cause)
		return fmt.Sprintf("the folder %.200s can't be listed (%v)", dir, cause)
	}
	return ""
}
