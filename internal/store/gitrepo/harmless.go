package gitrepo

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IsConfigFile reports whether path is a repository's config.
func IsConfigFile(path string) bool {
	if name := filepath.Base(path); name != "config" && name != "config.worktree" {
		return false
	}
	_, err := os.Lstat(filepath.Dir(path) + "/HEAD")
	return err == nil
}

// IsHarmlessChange reports whether two texts of the config at path differ only in
// keys that can't make git run anything, such as a branch's upstream. Keys that name
// a server, and the user's preferences, count as harmless only if granted.
func IsHarmlessChange(path string, was, now []byte, granted bool) bool {
	var weighty [2][]Entry
	for i, data := range [][]byte{was, now} {
		entries, err := ParseConfig(data)
		if err != nil {
			return false
		}
		weighty[i] = slices.DeleteFunc(entries, func(e Entry) bool {
			if e.Key == "core.worktree" && strings.Contains(path, "/modules/") {
				return i == 0 || bytes.Contains(was, []byte("worktree = "+e.Value+"\n")) || pointsBack(filepath.Dir(path), e.Value)
			}
			return isHarmless(e.Key, e.Value, granted)
		})
	}
	return slices.EqualFunc(weighty[0], weighty[1], func(a, b Entry) bool { return a.Key == b.Key && a.Value == b.Value })
}

// pointsBack reports whether a submodule's work tree lies in its superproject's, in
// no hidden folder where settings are kept, and names the same git folder in return.
func pointsBack(gitDir, workTree string) bool {
	top, _, _ := strings.Cut(gitDir, "/.git/")
	tree := realPath(gitDir, workTree)
	rest, inside := strings.CutPrefix(tree, top+"/")
	repo := At(tree)
	return inside && !strings.Contains("/"+rest, "/.") && repo != nil && repo.GitDir == gitDir
}

func isHarmless(key, value string, granted bool) bool {
	if first, last := strings.Index(key, "."), strings.LastIndex(key, "."); first != last {
		key = key[:first] + ".*" + key[last:]
	}
	isAddress := granted && !strings.Contains(value, "::") && !strings.HasPrefix(value, "-")
	switch key {
	case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
		return isAddress || !strings.ContainsAny(value, ":/")
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		return isAddress
	case "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.*.gh-merge-base",
		"remote.*.gh-resolved", "core.repositoryformatversion", "core.filemode", "core.logallrefupdates",
		"core.ignorecase", "core.symlinks", "core.precomposeunicode", "lfs.repositoryformatversion":
		return true
	case "lfs.*.access": // git-lfs notes that a server wants a login
		return value == "basic" || value == "none"
	case "core.bare":
		return value == "false"
	case "remote.*.fetch", "remote.*.tagopt", "remote.*.prune", "remote.*.promisor", "remote.*.partialclonefilter",
		"submodule.active", "submodule.*.active", "submodule.*.branch", "core.sparsecheckout", "core.sparsecheckoutcone",
		"index.sparse", "extensions.worktreeconfig", "extensions.relativeworktrees":
		return granted
	}
	return granted && IsPreference(key)
}
