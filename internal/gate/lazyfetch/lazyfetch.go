// Package lazyfetch says when and where git downloads content that a command didn't ask for by name,
// as it does in a partial clone and through Git LFS.
package lazyfetch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/lang/git"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// A Use is what a command does with content that may not be here yet.
type Use int

// The uses.
const (
	None Use = iota
	Reads
	ChecksOut
	// Transfers is for a command that reaches its remote anyway.
	Transfers
)

// UseOf takes a call of git that has a subcommand.
func UseOf(c *effect.Command) Use {
	given := func(names ...string) bool {
		return slices.ContainsFunc(c.Flags, func(flag effect.Flag) bool {
			return slices.ContainsFunc(flag.Names, func(name string) bool { return slices.Contains(names, name) })
		})
	}
	switch name := strings.Join(c.Name[1:], " "); name {
	case "pull", "push", "lfs fetch", "lfs pull", "lfs push", "lfs lock", "lfs locks", "lfs unlock":
		return Transfers
	case "switch", "checkout":
		// A new branch that starts here needs nothing new.
		if given("--create", "--force-create", "-b", "-B") && len(c.Operands) == 0 {
			return None
		}
		return ChecksOut
	case "reset", "restore":
		if given("--hard", "--merge", "--keep") && len(c.Operands) > 0 || given("--source") {
			return ChecksOut
		}
	case "merge", "rebase", "cherry-pick", "revert", "worktree add":
		if !given("--abort", "--quit") {
			return ChecksOut
		}
	case "sparse-checkout", "bisect":
		if len(c.Operands) > 0 && !slices.Contains([]string{"list", "log"}, c.Operands[0].Text) {
			return ChecksOut
		}
	case "log", "show", "diff", "blame", "grep", "cat-file", "archive", "format-patch", "range-diff", "ls-tree":
		return Reads
	}
	return None
}

// LFSRemote returns the remote that Git LFS downloads from on a branch.
func LFSRemote(config *gitrepo.Config, branch string) string {
	remote, _ := config.Get("branch." + branch + ".remote")
	fallback, _ := config.Get("remote.lfsdefault")
	if remote == "." {
		remote = ""
	}
	if urls := git.Settings(config.Entries()).RemoteURLs("", false); len(urls) == 1 {
		fallback = cmp.Or(fallback, strings.TrimSuffix(strings.TrimPrefix(urls[0].Key, "remote."), ".url"))
	}
	return cmp.Or(remote, fallback, "origin")
}

// A Server is a host, and the same with its port.
type Server struct{ Host, Address string }

// LFSServers returns those that the settings name for Git LFS, or else the remote's host, which Git LFS
// reaches over HTTPS even where git uses ssh. A work tree's .lfsconfig is left out: commands can write it.
func LFSServers(config *gitrepo.Config, remote string) (servers []Server) {
	settings := git.Settings(config.Entries())
	var urls []string
	for _, key := range []string{"lfs.url", "lfs.pushurl", "remote." + remote + ".lfsurl"} {
		if url, ok := settings.Get(key); ok {
			urls = append(urls, url)
		}
	}
	if len(urls) == 0 {
		for _, entry := range settings.RemoteURLs(remote, false) {
			urls = append(urls, entry.Value)
		}
	}
	for _, url := range urls {
		url, _ = settings.Rewrite(url, false)
		host, port := git.Address(url)
		if !strings.HasPrefix(url, "http") {
			port = "443"
		}
		if host != "" {
			servers = append(servers, Server{host, address.Join(host, port)})
		}
	}
	return servers
}
