package pathguard

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gitrepo"
)

// The search of a workspace stops at these bounds. It goes breadth first,
// because secrets and nested repositories mostly lie near the top.
const (
	maxSearchedFolders = 500
	maxSearchedEntries = 20_000
)

// generatedFolders are large, and hold nothing that the user put there.
const generatedFolders = dependencyFolders + " __pycache__ .venv venv .tox .mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .turbo .cache target Pods"

func isNotable(entry listingEntry) bool {
	if entry.kind == fs.ModeDir && !listed(generatedFolders, entry.name) {
		return true
	}
	name := fold(entry.name)
	return name[0] == '.' || strings.HasPrefix(name, "opencode.") || secrecyOf(name) != notSecret
}

// search adds the secrets, project files and repositories in the work trees.
func (g *Guard) search(l *Layout) {
	queue, entries := slices.Clone(g.trees), 0
	for i := 0; i < len(queue); i++ {
		if i == maxSearchedFolders || entries > maxSearchedEntries {
			l.Partial = true
			return
		}
		dir := queue[i]
		listing := list(dir)
		entries += len(listing.entries)
		l.Partial = l.Partial || listing.cut
		g.addGlobbedSecrets(l, dir, listing)
		for _, entry := range listing.notable {
			path, name := dir+"/"+entry.name, fold(entry.name)
			if name == ".git" {
				g.protectRepo(l, dir)
				continue
			}
			if name[0] == '.' || strings.HasPrefix(name, "opencode.") {
				g.protectProjectFiles(l, path, name, entry.kind)
			}
			if secrecyOf(name) != notSecret {
				g.addIfSecret(l, path, entry.kind)
			}
			if entry.kind == fs.ModeDir && len(queue) <= maxSearchedFolders && !isGenerated(name) && !slices.Contains(g.trees, path) {
				queue = append(queue, path)
			}
		}
	}
}

// isGenerated is only for hidden folders: isNotable has left out the others.
func isGenerated(name string) bool { return name[0] == '.' && listed(generatedFolders, name) }

// addGlobbedSecrets tries a glob's last component on each name, before the costlier whole.
func (g *Guard) addGlobbedSecrets(l *Layout, dir string, listing listing) {
	for _, p := range g.secret {
		if !p.glob {
			continue
		}
		whole := strings.TrimSuffix(p.text, "/**")
		last := whole[strings.LastIndexByte(whole, '/')+1:]
		if strings.Count(last, "{") != strings.Count(last, "}") {
			last = "*" // the slash stood inside braces
		}
		for _, entry := range listing.entries {
			if doublestar.MatchUnvalidated(last, fold(entry.name)) && doublestar.MatchUnvalidated(whole, fold(dir+"/"+entry.name)) {
				g.addIfSecret(l, dir+"/"+entry.name, entry.kind)
			}
		}
	}
}

func (g *Guard) addIfSecret(l *Layout, path string, kind fs.FileMode) {
	if g.Classify(effect.Read, path, false) != effect.Secret {
		return
	}
	if kind == fs.ModeSymlink {
		path, _ = Resolve("", path)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || g.Classify(effect.Read, path, false) != effect.Secret {
			return
		}
	}
	l.Secrets = append(l.Secrets, path)
}

func (g *Guard) protectProjectFiles(l *Layout, path, name string, kind fs.FileMode) {
	for i := range projectFiles {
		switch file := &projectFiles[i]; {
		case file.dir == "" && file.name == name:
			g.protect(l, path)
		case file.dir == name:
			g.protect(l, path+"/"+file.name)
			if kind == fs.ModeSymlink {
				l.Protected = append(l.Protected, path) // else it could be pointed elsewhere
			}
		}
	}
}

// protectRepo protects the repository whose work tree is dir.
func (g *Guard) protectRepo(l *Layout, dir string) {
	repo := gitrepo.At(dir)
	if repo == nil || repo.GitDir != dir+"/.git" {
		if info, err := os.Lstat(dir + "/.git"); err == nil && !info.IsDir() {
			l.Protected = append(l.Protected, dir+"/.git")
		}
	}
	if repo == nil {
		return
	}
	for _, name := range gitFiles {
		g.protect(l, repo.CommonDir+"/"+name)
	}
	if repo.GitDir != repo.CommonDir {
		g.protect(l, repo.GitDir+"/commondir")
		g.protect(l, repo.GitDir+"/config.worktree")
	}
	if !slices.Contains(g.trees, dir) {
		config, _ := repo.Config([]string{"HOME=" + g.home})
		if hooks := repo.HooksDir(config); hooks != dir {
			g.protect(l, hooks)
		}
	}
}

// protect lists path, and where it leads if it is a link.
func (g *Guard) protect(l *Layout, path string) {
	if g.guarded[fold(path)] != nil {
		return
	}
	for _, resolve := range [...]func(dir, name string) (string, error){ResolveParent, Resolve} {
		if resolved, err := resolve("", path); err == nil && g.changeable(resolved) && g.regions[resolved] != effect.Workspace && !within(g.workspace, resolved) {
			l.Protected = append(l.Protected, resolved)
		}
	}
}
