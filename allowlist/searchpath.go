package allowlist

import (
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/filecache"
)

// searchPath reports whether PATH leads a name to a file that the project controls.
func (in *invocation) searchPath(name string) (file string, planted bool) {
	search, _ := in.variable(&in.site, "PATH")
	for dir := range strings.SplitSeq(search, ":") {
		if !path.IsAbs(dir) {
			if in.dir == "" {
				return name, true
			}
			dir = in.dir + "/" + dir
		}
		if strings.Contains(dir, anything) {
			return name, true
		}
		dir = concrete(dir)
		if !in.holdsProgram(dir, name) && (len(in.files.changed) == 0 || !in.files.touched(path.Join(dir, name))) {
			continue
		}
		file, resolved := in.resolve(part(word{}, dir+"/"+name), true)
		if !resolved {
			return name, true
		}
		zone := in.site.Paths.Zone(file)
		return file, zone == effect.Workspace || zone == effect.Temp || zone == effect.Writable || zone == effect.Cache
	}
	return "", false
}

// holdsProgram looks at each folder once a line, and not once for each program.
func (a *analysis) holdsProgram(dir, name string) bool {
	absent, seen := a.pathDirs[dir]
	if !seen {
		absent, _ = a.specs.absent.Get(dir, func(string) (*sync.Map, error) { return new(sync.Map), nil })
		put(&a.pathDirs, dir, absent)
	}
	if absent == nil {
		return false
	}
	if _, known := absent.Load(name); known {
		return false
	}
	var stat syscall.Stat_t
	if err := syscall.Lstat(dir+"/"+name, &stat); err != nil {
		// Names with no spec are without number.
		if filecache.Missing(err) && a.specs.programs[name] != nil {
			absent.Store(name, nil)
		}
		return false
	}
	return isProgram(&stat) || stat.Mode&syscall.S_IFMT == syscall.S_IFLNK && isExecutable(dir+"/"+name)
}
