package allowlist

import (
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

// A pathFolder is what stays true of a folder on PATH until it changes.
type pathFolder struct {
	// absent holds the programs that it lacks.
	absent sync.Map
	// system is its resolved path, if that lies where only root can move it.
	system func() string
}

func newPathFolder(dir string) (*pathFolder, error) {
	return &pathFolder{system: sync.OnceValue(func() string {
		if resolved, _ := pathguard.Resolve("", dir); resolved == "/usr/bin" || resolved == "/bin" {
			return resolved
		}
		return ""
	})}, nil
}

// searchPath reports whether PATH leads a name to a file that the project controls.
func (em *emitter) searchPath(name string) (file string, planted bool) {
	search, _ := em.variable(&em.site, "PATH")
	for dir := range strings.SplitSeq(search, ":") {
		if !path.IsAbs(dir) {
			if em.dir == "" {
				return name, true
			}
			dir = em.dir + "/" + dir
		}
		if strings.Contains(dir, anything) {
			return name, true
		}
		dir = concrete(dir)
		found, file := em.lookIn(dir, name)
		if !found && (len(em.files.changed) == 0 || !em.files.touched(path.Join(dir, name))) {
			continue
		}
		if file == "" || len(em.files.links) > 0 {
			if file, found = em.resolve(part(word{}, dir+"/"+name), true); !found {
				return name, true
			}
		}
		zone := em.site.Paths.Zone(file)
		return file, zone == effect.Workspace || zone == effect.Temp || zone == effect.Writable || zone == effect.Cache
	}
	return "", false
}

// lookIn reports whether a folder holds a program, with its resolved path if that is
// at hand. It looks at each folder once a line, and not once for each program.
func (a *analysis) lookIn(dir, name string) (found bool, resolved string) {
	folder, seen := a.pathFolders[dir]
	if !seen {
		if a.pathFolders == nil {
			a.pathFolders = make(map[string]*pathFolder, 16)
		}
		folder, _ = a.specs.pathFolders.Get(dir, newPathFolder)
		a.pathFolders[dir] = folder
	}
	if folder == nil {
		return false, ""
	}
	if _, absent := folder.absent.Load(name); absent {
		return false, ""
	}
	var stat syscall.Stat_t
	switch err := syscall.Lstat(dir+"/"+name, &stat); {
	case filecache.Missing(err) && (a.specs.programs[name] != nil || a.specs.synonyms[name] != ""): // names with no spec are without number
		folder.absent.Store(name, nil)
	case err != nil:
	case stat.Mode&syscall.S_IFMT == syscall.S_IFLNK:
		return isExecutable(dir + "/" + name), ""
	case isProgram(&stat) && folder.system() != "":
		return true, folder.system() + "/" + name
	default:
		return isProgram(&stat), ""
	}
	return false, ""
}
