package pathguard

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

const (
	// generatedFolders are large, and hold nothing that the user put there.
	generatedFolders = "node_modules site-packages dist-packages bower_components .git __pycache__ .venv .tox " +
		".mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .turbo Pods"
	// doubtfulFolders are mostly the same, but a project may give such a name to one of its own.
	doubtfulFolders = "target vendor venv .cache"
	// generatedMarkers show that a tool has made a doubtful folder.
	generatedMarkers = "CACHEDIR.TAG pyvenv.cfg modules.txt autoload.php"
)

// isProjectsOwn reports whether a doubtful folder holds tracked files that no tool has put there.
func isProjectsOwn(dir string) bool {
	for marker := range strings.FieldsSeq(generatedMarkers) {
		if exists(dir + "/" + marker) {
			return false
		}
	}
	return gitrepo.Find(parentOf(dir)).Tracks(dir)
}

// A nameFilter picks, by name alone, the entries that a search must look at.
type nameFilter struct {
	// projectNames start a project file's path, and globs end one of the policy's secrets.
	projectNames, globs []string
	// innerTrees are the work trees that lie in another. Each has a search of its own.
	innerTrees []string
	// key is the same for filters that pick the same.
	key string
}

func (g *Guard) newNameFilter() *nameFilter {
	f := &nameFilter{projectNames: slices.Sorted(maps.Keys(g.projectFiles))}
	for _, p := range g.secret {
		if p.glob {
			f.globs = append(f.globs, lastComponent(p.text))
		}
	}
	outer := outermost(slices.Clone(g.trees))
	f.innerTrees = slices.DeleteFunc(slices.Clone(g.trees), func(tree string) bool { return slices.Contains(outer, tree) })
	f.key = fmt.Sprintf("%q %q %q", f.projectNames, f.globs, f.innerTrees)
	return f
}

func lastComponent(glob string) string {
	glob = strings.TrimSuffix(glob, "/**")
	last := glob[strings.LastIndexByte(glob, '/')+1:]
	if strings.Count(last, "{") != strings.Count(last, "}") {
		return "*" // the slash stood inside braces
	}
	return last
}

func (f *nameFilter) wants(entry listingEntry) bool {
	name := fold(entry.name)
	return name == ".git" || slices.Contains(f.projectNames, name) || secrecyOf(name) != notSecret ||
		entry.kind == fs.ModeDir && listed(doubtfulFolders, entry.name) ||
		slices.ContainsFunc(f.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

func (f *nameFilter) skips(dir, name string) bool {
	return listed(generatedFolders, name) || listed(doubtfulFolders, name) ||
		len(f.innerTrees) > 0 && slices.Contains(f.innerTrees, dir+"/"+name)
}
