package undo

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// IsGitConfig reports whether a protected path is a repository's config.
func IsGitConfig(path string) bool {
	name := filepath.Base(path)
	return (name == "config" || name == "config.worktree") && unix.Access(filepath.Dir(path)+"/HEAD", unix.F_OK) == nil
}

// isHarmlessConfig reports whether only keys changed that can't make git run
// anything. Such a change stays whoever made it, since editors and the user's
// own git make them all day. Those that name a server also need the grant.
func (d difference) isHarmlessConfig(granted bool) bool {
	if !d.now.isKeptFile() || d.was != nil && !d.was.isKeptFile() || !IsGitConfig(d.path) {
		return false
	}
	var old []byte
	if d.was != nil {
		old = d.was.data
	}
	return onlyHarmlessKeysDiffer(old, d.now.data, granted)
}

func onlyHarmlessKeysDiffer(was, now []byte, granted bool) bool {
	var weighty [2][]gitrepo.Entry
	for i, data := range [][]byte{was, now} {
		entries, err := gitrepo.ParseConfig(data)
		if err != nil {
			return false
		}
		weighty[i] = slices.DeleteFunc(entries, func(e gitrepo.Entry) bool { return isHarmless(e.Key, e.Value, granted) })
	}
	return slices.EqualFunc(weighty[0], weighty[1], func(a, b gitrepo.Entry) bool { return a.Key == b.Key && a.Value == b.Value })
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
	case "core.bare":
		return value == "false"
	case "remote.*.fetch", "remote.*.tagopt", "remote.*.prune", "remote.*.promisor", "remote.*.partialclonefilter",
		"submodule.active", "submodule.*.active", "submodule.*.branch", "core.sparsecheckout", "core.sparsecheckoutcone",
		"index.sparse", "extensions.worktreeconfig", "extensions.relativeworktrees":
		return granted
	}
	return granted && gitrepo.IsPreference(key)
}
