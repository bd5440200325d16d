package gate

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate/lazyfetch"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A gitCall is a line's call of git in one of the workspace's repositories.
type gitCall struct {
	command *effect.Command
	span    effect.Span
	repo    *gitrepo.Repo
	config  *gitrepo.Config
	// lfsDir is where Git LFS keeps its files, if it is used.
	lfsDir string
}

func (c gitCall) lfsRemote() string { return lazyfetch.LFSRemote(c.config, c.repo.Branch()) }

func (s *site) gitCalls(line effect.Line) (calls []gitCall) {
	for _, e := range line.Effects {
		if e.Zone != effect.Workspace || e.Command == nil || len(e.Command.Name) < 2 || e.Command.Name[0] != "git" ||
			slices.ContainsFunc(calls, func(call gitCall) bool { return call.command == e.Command }) {
			continue
		}
		if repo := gitrepo.At(e.Target); repo != nil {
			config, _ := repo.Config(s.env) // git reports a broken file itself
			calls = append(calls, gitCall{e.Command, e.Span, repo, config, repo.LFSDir(config)})
		}
	}
	return calls
}

// withLazyFetches adds the downloads that git makes unbidden in a partial clone, and through Git LFS.
// A checkout that is refused one stops halfway, so it is judged as a fetch. A command that only
// reads fails cleanly, so it gets its fetch only where that costs no question.
func (s *site) withLazyFetches(line effect.Line, calls []gitCall) effect.Line {
	var optional []effect.Effect
	for _, call := range calls {
		promisors, usesLFS := call.config.Promisors(), call.lfsDir != ""
		switch lazyfetch.UseOf(call.command) {
		case lazyfetch.ChecksOut:
			if usesLFS {
				line.Effects = append(line.Effects, s.lfsEffects(call)...)
				promisors = append(promisors, call.lfsRemote())
			}
			line.Effects = append(line.Effects, s.fetchEffects(call, promisors)...)
		case lazyfetch.Transfers:
			if usesLFS {
				line.Effects = append(line.Effects, s.lfsEffects(call)...)
			}
		case lazyfetch.Reads:
			optional = append(optional, s.fetchEffects(call, promisors)...)
		}
	}
	if len(optional) > 0 {
		wider := line
		wider.Effects = slices.Concat(line.Effects, optional)
		if s.policy.Decide(wider, true).Verdict == effect.Allow {
			return wider
		}
	}
	return line
}

// fetchEffects returns what it takes to reach the remotes, on behalf of call.
func (s *site) fetchEffects(call gitCall, remotes []string) (effects []effect.Effect) {
	site := allowlist.Site{Dir: call.repo.WorkTree, Env: s.env, Paths: s.paths}
	for _, remote := range slices.Compact(slices.Sorted(slices.Values(remotes))) {
		for _, e := range s.policy.Specs().Analyze("git ls-remote "+shellword.Quote(remote), site).Effects {
			if e.Kind == effect.Connect || e.Kind == effect.Credential || e.Kind == effect.Read && e.Zone != effect.Workspace {
				e.Command, e.Span = call.command, call.span
				effects = append(effects, e)
			}
		}
	}
	return effects
}

// lfsEffects returns the servers that Git LFS reaches besides the remote's own address.
func (s *site) lfsEffects(call gitCall) (effects []effect.Effect) {
	add := func(kind effect.Kind, target string, zone effect.Zone) {
		effects = append(effects, effect.Effect{Kind: kind, Target: target, Zone: zone, Command: call.command, Span: call.span})
	}
	for _, server := range lazyfetch.LFSServers(call.config, call.lfsRemote()) {
		if allowlist.HostZone(server.Host) == effect.LinkLocal {
			continue
		}
		add(effect.Connect, server.Address, effect.Forge)
		add(effect.Credential, "git", "")
		if storage := "lfs-" + strings.ReplaceAll(server.Host, ".", "-"); s.knowsRegistry(storage) {
			add(effect.Registry, storage, "")
		}
	}
	return effects
}

// withGitStores returns the grant's writable paths, with the folders that git fills even when it only reads:
// Git LFS keeps a copy of each file that `git status` looks at, and a partial clone what it had to fetch.
func (s *site) withGitStores(calls []gitCall, grant effect.Grant) []string {
	write := grant.Write
	for _, call := range calls {
		stores := []string{call.lfsDir}
		if len(grant.Hosts) > 0 && len(call.config.Promisors()) > 0 && lazyfetch.UseOf(call.command) == lazyfetch.Reads {
			stores = append(stores, call.repo.PackDir())
		}
		for _, dir := range stores {
			if dir == "" || beneath.Any(dir, write) {
				continue
			}
			if zone := s.paths.Classify(effect.Write, dir, false); zone == effect.Workspace || zone == effect.Cache {
				write = append(slices.Clip(write), dir)
			}
		}
	}
	return write
}

func (s *site) knowsRegistry(name string) bool {
	return slices.ContainsFunc(tools.Of(s.policy.Tools()).Registries, func(r tools.Registry) bool { return r.Name == name })
}
