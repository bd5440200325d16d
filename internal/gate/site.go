package gate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/redact"
)

// A site is all that follows from one caller's environment, workspace and policy.
type site struct {
	dirs   locations.Dirs
	policy *loadedPolicy
	paths  *pathguard.Guard
	// env is scrubbed, and redactor masks the secrets that were taken out of it.
	env      []string
	redactor *redact.Redactor
	known    *knownSecrets
	// ownPorts is nil where the machine is only supposed, so that nobody listens on it.
	ownPorts func() []int
}

type siteKey struct{ workspace, env string }

type siteSlot struct {
	current  atomic.Pointer[site]
	building sync.Mutex
	known    knownSecrets
}

// locate resolves the request's directory, and finds its workspace and policy.
func (g *Gate) locate(request Request) (*Ruling, error) {
	dirs, err := locations.For(request.Env)
	if err != nil {
		return nil, err
	}
	start := request.Workspace
	if request.Dir, err = resolveDir(request.Dir); err != nil {
		return nil, err
	}
	if start == "" {
		start = request.Dir
	} else if !filepath.IsAbs(start) {
		return nil, fmt.Errorf("the workspace %q is not an absolute path", start)
	}
	workspace, err := pathguard.FindWorkspace(start, dirs.Home)
	if err != nil {
		return nil, err
	}
	policy, warning, err := g.policy(request.Env, policyKey{dirs, workspace})
	if err != nil {
		return nil, err
	}
	if g.sites.isEmpty() {
		go rehearse(policy.Policy, request.Command)
	}
	site, err := g.site(request.Env, dirs, workspace, policy)
	if err != nil {
		return nil, err
	}
	site = g.withSecretFiles(site, request)
	return &Ruling{Workspace: workspace, Policy: policy.Policy, Warning: warning, request: request, site: site}, nil
}

func resolveDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the directory (cwd) is missing or has been removed")
	}
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("the directory %q is not an absolute path", dir)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", fmt.Errorf("the directory %s: %w", dir, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", dir)
	}
	return pathguard.Resolve("", dir)
}

func (g *Gate) site(env []string, dirs locations.Dirs, workspace string, policy *loadedPolicy) (*site, error) {
	joined := strings.Join(env, "\x00")
	if strings.Count(joined, "\x00") >= len(env) {
		return nil, errors.New("the environment holds a NUL byte")
	}
	slot := g.sites.get(siteKey{workspace, joined}, func() *siteSlot { return new(siteSlot) })
	fresh := func(s *site) bool { return s != nil && s.policy == policy && !s.paths.Stale() }
	seen := slot.current.Load()
	if fresh(seen) {
		return seen, nil
	}
	slot.building.Lock()
	defer slot.building.Unlock()
	if built := slot.current.Load(); built != seen && fresh(built) {
		return built, nil
	}
	paths, err := pathguard.New(pathguard.Config{
		Workspace: workspace,
		Env:       env,
		Read:      policy.Paths.Read,
		Write:     policy.Paths.Write,
		Secret:    policy.Paths.Secret,
		Control:   append(g.programs(), policy.Files()...),
		Tools:     policy.Tools(),
		Resident:  g.options.Resident,
	})
	if err != nil {
		return nil, err
	}
	kept, secrets := envscrub.Scrub(env, policy.Env.Pass)
	built := &site{
		dirs: dirs, policy: policy, paths: paths, env: kept, redactor: policy.redactor.With(secrets),
		known: &slot.known,
	}
	built.ownPorts = func() []int { return g.ownPorts(dirs.Socket, workspace) }
	slot.current.Store(built)
	return built, nil
}

// programs lists gatekeeper's own binaries.
func (g *Gate) programs() []string {
	if g.program == "" {
		return nil
	}
	return []string{g.program}
}

// PartialSearch says why the workspace can't be searched whole for secrets, or returns "".
func (r *Ruling) PartialSearch() string { return r.site.paths.Layout().PartialReason }
