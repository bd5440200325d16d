package allowance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// Widened turns an answer about a path into one about what a person takes it for: its repository, or else
// its folder. A folder that holds unrelated things, such as the home folder or Downloads, is never added.
func (a Answer) Widened(home, workspace string) Answer {
	kind := effect.Kind(a.Value)
	if a.Kind != Effect || a.Zone != "" || a.Target == "" || !slices.Contains(accessKinds, kind) {
		return a
	}
	isBroad := func(dir string) bool { return IsBroad(dir, home, workspace) }
	dir := a.Target
	if info, err := os.Stat(dir); err == nil && !info.IsDir() || err != nil && !a.Below && looksLikeFile(dir, kind) {
		dir = filepath.Dir(dir)
	}
	writesSettings := kind == effect.Write && holdsSettings(dir, home)
	switch repo, tree := gitrepo.Find(dir), projectOf(a.Target, home); {
	case repo != nil && repo.WorkTree != "" && !isBroad(repo.WorkTree) && beneath.Is(a.Target, repo.WorkTree):
		dir = repo.WorkTree
	case tree != "" && !isBroad(tree) && !writesSettings:
		dir = tree
	case isBroad(dir), writesSettings && dir != a.Target:
		if a.Below && isBroad(a.Target) {
			a.Wide = "that folder holds much else"
		}
		return a
	}
	if a.Target, a.Below = dir, true; kind == effect.List {
		a.Value = string(effect.Read)
	}
	return a
}

// projectOf recognises a source tree that is no repository by the names of its folders.
func projectOf(path, home string) string {
	name, inHome := strings.CutPrefix(path, home+"/")
	folders := strings.Split(name, "/")
	for i, folder := range folders {
		// One level down, these names are as likely to be a person's folder of projects.
		if inHome && i > 1 && slices.Contains([]string{".git", "node_modules", "src", "packages", "apps"}, folder) {
			return filepath.Join(home, filepath.Join(folders[:i]...))
		}
	}
	return ""
}

var accessKinds = []effect.Kind{effect.List, effect.Read, effect.Write}

// looksLikeFile guesses for a path that doesn't exist.
func looksLikeFile(path string, kind effect.Kind) bool {
	return kind == effect.Read || strings.Contains(filepath.Base(path)[1:], ".")
}

// IsBroad reports whether a folder holds unrelated things.
func IsBroad(dir, home, workspace string) bool {
	if beneath.Is(home, dir) || beneath.Is(workspace, dir) {
		return true
	}
	name, inHome := strings.CutPrefix(dir, home+"/")
	if !inHome {
		// Such as /etc, /var/log, or the home folder of someone else.
		return strings.Count(dir, "/") <= 2
	}
	return slices.Contains([]string{
		"Desktop", "Documents", "Downloads", "Pictures", "Movies", "Videos", "Music", "Dropbox", "Library",
		"Library/Application Support", "Library/Preferences", "Library/Caches", "Library/Logs",
		".config", ".cache", ".local", ".local/share", ".local/state",
	}, name)
}

// holdsSettings reports whether a new file in dir could be run or obeyed by some program.
func holdsSettings(dir, home string) bool {
	return !beneath.Is(dir, home) || strings.Contains(dir[len(home):], "/.") ||
		beneath.Is(dir, home+"/Library") || filepath.Base(dir) == "bin"
}

// AddTo appends the answer, unless one of those covers it, and drops those that it covers.
func (a Answer) AddTo(answers []Answer) []Answer {
	if slices.ContainsFunc(answers, func(other Answer) bool { return other.subsumes(a.Allowance) }) {
		return answers
	}
	return append(slices.DeleteFunc(answers, func(other Answer) bool { return a.subsumes(other.Allowance) }), a)
}

func (a Allowance) subsumes(other Allowance) bool {
	return a == other || a.Kind == Effect && other.Kind == Effect && a.Below && a.Zone == "" && other.Zone == "" &&
		a.Rule == other.Rule && a.By == other.By && a.Target != "" && beneath.Is(other.Target, a.Target) &&
		Includes(effect.Kind(a.Value), effect.Kind(other.Value))
}

// Includes reports whether one kind of access to a path brings another with it.
func Includes(have, want effect.Kind) bool {
	return have == effect.Delete && want == have || slices.Contains(accessKinds[:slices.Index(accessKinds, have)+1], want)
}
