package checkpoint

import (
	"slices"
	"strings"
)

// inGit reports whether a path is a git folder or lies in one. The file .git of a linked worktree counts too.
func inGit(path string) bool {
	return path[0] == '/' || within(path, ".git") || strings.Contains(path, "/.git/") ||
		strings.HasSuffix(path, "/.git")
}

// InGit reports whether the change is to one of git's own files.
func (c Change) InGit() bool { return inGit(c.Path) }

// gitNames are what a git folder holds. They tell where the name of a submodule, which may have slashes, ends.
var gitNames = []string{
	"HEAD", "index", "packed-refs", "refs", "logs", "objects", "reftable", "config", "hooks", "info",
}

// splitGit returns the innermost git folder that holds a path, and the rest of the path. Outside any, both are empty.
func (t *tree) splitGit(path string) (gitDir, rest string) {
	switch at := strings.LastIndex("/"+path+"/", "/.git/"); {
	case path[0] == '/':
		for root := range t.roots {
			if root != "." && within(path, root) {
				gitDir = root
			}
		}
	case at >= 0:
		gitDir = path[:at+len(".git")]
	}
	if len(path) <= len(gitDir) || gitDir == "" {
		return gitDir, ""
	}
	for rest = path[len(gitDir)+1:]; strings.HasPrefix(rest, "modules/") || strings.HasPrefix(rest, "worktrees/"); {
		names := strings.Split(rest, "/")
		at := slices.IndexFunc(names[2:], func(name string) bool {
			return slices.Contains(gitNames, name) || name == "modules" || name == "worktrees"
		})
		if at < 0 {
			break
		}
		gitDir, rest = gitDir+"/"+strings.Join(names[:at+2], "/"), strings.Join(names[at+2:], "/")
	}
	return gitDir, rest
}

// isObject reports whether a path is a loose object or a pack's file. Their names follow from their content.
func isObject(path string) bool {
	folder, name := split(path)
	above, fan := split(folder)
	return strings.HasSuffix(above, "/objects") && inGit(path) &&
		(len(fan) == 2 && len(name) >= 38 || fan == "pack" && strings.HasPrefix(name, "pack-"))
}

// isIndex may also hold for a branch of that name, whose file then fails to parse.
func isIndex(path string) bool { return strings.HasSuffix(path, "/index") && inGit(path) }

// restoreDraft is the name under which Undo writes a file, before it renames it.
const restoreDraft = ".gatekeeper-undo.tmp"

// isTransient picks the files that only exist in mid-operation. A restored lock would stop git for good.
func isTransient(folder, name string) bool {
	isDraft := (strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")) &&
		strings.Contains(folder, "/objects")
	return name == restoreDraft || (isDraft || strings.HasSuffix(name, ".lock") || name == "gc.pid") && inGit(folder)
}
