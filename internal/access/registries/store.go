package registries

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// PinStore names the store that a tool uses outside the sandbox, where that lies on the project's file system.
func (f *Finder) PinStore(l *lease.Lease, store tools.Store, dir string, projects []string) {
	path := tools.Expand(store.Path, f.User.Home, l.Getenv)
	if path == "" || device(filepath.Dir(path)) != device(dir) || f.choosesStore(l, store, append(projects, dir)) {
		return
	}
	for _, name := range store.Variables {
		l.Setenv(name, path)
	}
}

// choosesStore reports whether the user or a project has a setting that a variable would overrule.
func (f *Finder) choosesStore(l *lease.Lease, store tools.Store, dirs []string) bool {
	if slices.ContainsFunc(store.Variables, func(name string) bool { return l.Getenv(name) != "" }) {
		return true
	}
	files := slices.Clone(store.Files)
	for _, dir := range slices.Compact(dirs) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			for _, name := range store.ProjectFiles {
				files = append(files, dir+"/"+name)
			}
		}
	}
	return slices.ContainsFunc(files, func(file string) bool {
		text, _ := filecache.Read(f.User.Path(file), 1<<20)
		return slices.ContainsFunc(store.Keys, func(key string) bool { return strings.Contains(string(text), key) })
	})
}

// device returns that of path, or of the nearest folder above it that exists.
func device(path string) uint64 {
	var stat unix.Stat_t
	for unix.Stat(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return uint64(stat.Dev) //nolint:unconvert // Dev is an int32 on macOS.
}
