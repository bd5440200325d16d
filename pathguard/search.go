package pathguard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// The search of a workspace stops at these bounds. It goes breadth first,
// because secrets and nested repositories mostly lie near the top.
const (
	maxSearchedFolders = 500
	maxSearchedEntries = 20_000
)

// unsearchedFolders are large, and hold nothing that the user put there.
const unsearchedFolders = dependencyFolders + " .git __pycache__ .venv venv .tox .mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .turbo .cache target Pods"

// scratchFolders are where builds and tests put what they mean to delete again.
const scratchFolders = "build _build .build _deps deps dist out tmp .tmp temp .terraform"

// search adds the secrets, project files and repositories in the work trees.
func (g *Guard) search(l *Layout) {
	// So many folders are listed at once, which bounds the reading past maxSearchedEntries.
	const batch = 128
	queue, entries := slices.Clone(g.trees), 0
	for done := 0; done < len(queue); {
		if done == maxSearchedFolders || entries > maxSearchedEntries {
			l.Partial = true
			return
		}
		for _, listing := range listAll(queue[done:min(len(queue), done+batch, maxSearchedFolders)]) {
			dir := queue[done]
			done, entries = done+1, entries+len(listing.entries)
			g.searchFolder(l, dir, listing)
			for _, name := range listing.folders {
				if len(queue) > maxSearchedFolders {
					break
				}
				if path := dir + "/" + name; !slices.Contains(g.trees, path) {
					queue = append(queue, path)
				}
			}
		}
	}
}

func (g *Guard) searchFolder(l *Layout, dir string, listing listing) {
	l.Partial = l.Partial || listing.cut
	g.addGlobbedSecrets(l, dir, listing)
	for _, entry := range listing.entries {
		path, name := dir+"/"+entry.name, fold(entry.name)
		switch {
		case name != ".git" && g.projectFiles[name] == nil || g.isScratch(dir):
		case name == ".git":
			g.protectRepo(l, dir)
		default:
			g.protectProjectFiles(l, path, name, entry.kind)
		}
		if secrecyOf(name) != notSecret {
			g.addIfSecret(l, path, entry.kind)
		}
	}
}

// isScratch reports whether dir lies in an untracked folder of a build's or a test's.
// Protecting the repositories there would stop `make clean`, and a suite's second run.
func (g *Guard) isScratch(dir string) bool {
	for ; dir != "" && !slices.Contains(g.trees, dir); dir = parentOf(dir) {
		if name := filepath.Base(dir); listed(scratchFolders, name) || strings.HasPrefix(name, "cmake-build-") {
			if tracked, err := gitrepo.Find(parentOf(dir)).Lookup(dir); !tracked && err == nil {
				return true
			}
		}
	}
	return false
}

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
	for _, file := range g.projectFiles[name] {
		if file.Dir == "" {
			g.protect(l, path)
			continue
		}
		g.protect(l, path+"/"+file.Name)
		if kind == fs.ModeSymlink {
			l.Protected = append(l.Protected, path) // else it could be pointed elsewhere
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
		if resolved, err := resolve("", path); err == nil && g.changeable(resolved) && g.regions[resolved] != effect.Workspace && !beneath.Is(g.workspace, resolved) {
			l.Protected = append(l.Protected, resolved)
		}
	}
}
