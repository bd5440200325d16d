package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// gitRemotes finds the remotes that the command talks to.
func (in *invocation) gitRemotes() {
	g := in.gitContext()
	subcommand := in.command.Name[len(in.command.Name)-1]
	named := in.values("--repo")
	if in.command.Name[0] != "git" {
		named = nil
	} else if in.given("--multiple") {
		named = in.operands
	} else if len(in.operands) > 0 && in.command.Name[1] != "submodule" && in.command.Name[1] != "lfs" {
		named = in.operands[:1]
	}
	if len(named) == 0 || in.given("--all") && subcommand != "push" {
		named = append(slices.Clip(named), word{})
	}
	for _, name := range named {
		urls := g.remoteURLs(name.Text, subcommand == "push")
		for _, url := range urls {
			in.gitURL(name, url.Value, url.Scope != gitrepo.Command && !g.unsettled)
		}
		if len(urls) == 0 && (opaque(name) || strings.ContainsAny(name.Text, ":/") || strings.HasPrefix(name.Text, ".")) {
			in.gitURL(name, name.Text, false)
		} else if len(urls) == 0 && g.unsettled {
			in.connect(name, anything, "")
		}
	}
	if len(in.command.Name) > 1 && in.command.Name[1] == "submodule" {
		in.submoduleURLs()
	}
}

// remoteURLs returns the addresses of the remote or group with that name, or of all remotes.
func (g *gitContext) remoteURLs(name string, pushing bool) (urls []gitrepo.Entry) {
	group, _ := g.get("remotes." + name)
	for _, entry := range g.settings {
		remote, ok := strings.CutPrefix(entry.Key, "remote.")
		remote, key := remote[:max(strings.LastIndexByte(remote, '.'), 0)], path.Ext(remote)
		if ok && (key == ".url" || key == ".pushurl" && pushing) && (name == "" || name == remote || slices.Contains(strings.Fields(group), remote)) {
			urls = append(urls, entry)
		}
	}
	return urls
}

// rewritten applies url.*.insteadOf, and reports whether the line itself set the rule that applied.
func (g *gitContext) rewritten(url string, pushing bool) (string, bool) {
	result, longest, byLine := url, 0, false
	for _, entry := range g.settings {
		base, ok := strings.CutPrefix(entry.Key, "url.")
		key := path.Ext(base)
		if ok && (key == ".insteadof" || key == ".pushinsteadof" && pushing) && strings.HasPrefix(url, entry.Value) && len(entry.Value) >= longest {
			result, longest, byLine = strings.TrimSuffix(base, key)+url[len(entry.Value):], len(entry.Value), entry.Scope == gitrepo.Command
		}
	}
	return result, byLine
}

// gitAddress returns the host and port of a git URL. The host is empty for a local path.
func gitAddress(url string) (host, port string) {
	scheme, address := authority(url)
	if scheme == "file" || scheme == "" && !isRemoteLocation(url) {
		return "", ""
	}
	host, port = splitHost(address[strings.LastIndexByte(address, '@')+1:])
	if scheme == "" {
		port = ""
	}
	if port == "" {
		port = map[string]string{"https": "443", "http": "80", "git": "9418"}[scheme]
	}
	if port == "" {
		port = "22"
	}
	return strings.ToLower(host), port
}

// gitURL judges one address. Only a host that the user has configured as a remote is the project's forge.
func (in *invocation) gitURL(at word, url string, configured bool) {
	g := in.gitContext()
	pushing := in.command.Name[len(in.command.Name)-1] == "push"
	url, byLine := g.rewritten(url, pushing)
	host, port := gitAddress(url)
	switch transport, _, viaHelper := strings.Cut(url, "::"); {
	case viaHelper && !strings.ContainsAny(transport, "/["):
		in.unknownWord(part(at, transport+"::"), "uses a remote helper, which can run anything")
	case strings.HasPrefix(url, anything):
		in.connect(at, anything, "")
	case host == "" && pushing:
		in.touch(effect.Write, part(at, strings.TrimPrefix(url, "file://")), false)
	case host == "":
		in.touch(effect.Read, part(at, strings.TrimPrefix(url, "file://")), false)
	case configured && !byLine && HostZone(host) != effect.LinkLocal:
		in.forge(at, hostTarget(host, port))
	default:
		in.connect(at, host, port)
		if HostZone(host) == effect.Internet {
			in.credential("git")
		}
	}
}

func (in *invocation) forge(at word, target string) {
	in.emit(effect.Effect{Kind: effect.Connect, Target: target, Zone: effect.Forge, Detail: "reaches " + target}, at)
	in.credential("git")
}

// submoduleURLs judges the addresses in .gitmodules. That is a workspace file, so
// one counts as configured only where the repository's config, which is protected, has it too.
func (in *invocation) submoduleURLs() {
	g := in.gitContext()
	text, _ := in.readFile(path.Join(g.root.Text, ".gitmodules"))
	declared, _ := gitrepo.ParseConfig([]byte(text))
	for _, entry := range declared {
		if !strings.HasSuffix(entry.Key, ".url") {
			continue
		}
		url, configured := g.get(entry.Key)
		if !configured {
			url = entry.Value
		}
		if !configured && in.given("--init") {
			in.touch(effect.Write, in.gitConfigFile(), false)
		}
		if !strings.HasPrefix(entry.Value, ".") {
			in.gitURL(word{}, url, configured)
		}
	}
}
