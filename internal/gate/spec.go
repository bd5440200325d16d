package gate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/credentials"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies"
)

// InsideVariable is set for every command that gatekeeper runs.
const InsideVariable = "GATEKEEPER_INSIDE"

// baseSpec holds all that doesn't depend on whether the command is confined.
func (r *run) baseSpec() sandbox.Spec {
	ruling, launch, limits := r.ruling, r.launch, r.ruling.Policy.Limits
	spec := sandbox.Spec{
		Text:       ruling.request.Command,
		Dir:        ruling.request.Dir,
		Env:        ruling.site.env,
		Workspace:  ruling.Workspace,
		Stdin:      launch.Stdin,
		Stdout:     r.output.stdout,
		Stderr:     r.output.stderr,
		Terminal:   launch.Terminal,
		Signals:    launch.Signals,
		ReportDir:  launch.ReportDir,
		Background: launch.Background,
		Label:      ruling.Printable(ruling.request.Command),
		Vouched:    !slices.ContainsFunc(ruling.Line.Effects, opaque),
		Copies:     func(secret string) bool { return copies(ruling.Line.Effects, secret) },
		Umask:      launch.Umask,
		Ended:      r.end,
		JobOutput:  r.jobOutput,
		Queued:     r.output.queued,
		Limits: sandbox.Limits{
			Timeout:      limits.Timeout,
			CPU:          limits.CPU,
			Memory:       limits.Memory,
			Processes:    limits.Processes,
			DiskWrite:    limits.DiskWrite,
			FileSize:     limits.FileSize,
			AddressSpace: limits.AddressSpace,
		},
	}
	if launch.Timeout > 0 && (limits.Timeout == 0 || launch.Timeout < limits.Timeout) {
		spec.Limits.Timeout = launch.Timeout
	}
	for _, e := range ruling.Line.Effects {
		if e.Kind == effect.Delete && e.Zone != "" {
			spec.Remove = append(spec.Remove, e.Target)
		}
	}
	// A search of the workspace shouldn't fail for a secret on its way. Any other
	// line could copy the stand-in, and pass it off as the file.
	if !slices.ContainsFunc(ruling.Line.Effects, doesMoreThanLook) {
		spec.StandIn = standIn
	}
	if ruling.Policy.Sandbox.Tier == string(sandbox.Full) {
		spec.Tier = sandbox.Full
	}
	return spec
}

// opaque reports whether an effect stands for more than the analysis could see.
func opaque(e effect.Effect) bool {
	switch e.Kind {
	case effect.ProjectCode, effect.UnknownProgram, effect.UnknownWord, effect.Unreadable:
		return true
	case effect.Read, effect.Write, effect.Delete:
		return e.Zone == ""
	}
	return false
}

// confine fills in the paths and ports that a grant stands for.
func confine(spec *sandbox.Spec, s *site, layout pathguard.Layout, grant effect.Grant) error {
	temp := layout.Temp
	if s.policy.Sandbox.PrivateTemp {
		temp = nil
		dir, err := s.privateDir("tmp")
		if err != nil {
			return err
		}
		spec.TempDir = dir
	}
	spec.Read = slices.Concat(layout.Readable, layout.Writable, layout.Worktrees, temp, layout.Caches, grant.Read)
	for _, path := range grant.Write {
		switch {
		case path == s.paths.Workspace():
			spec.Write = append(spec.Write, layout.Worktrees...)
		case path == "/tmp":
			spec.Write = append(spec.Write, temp...)
		default:
			spec.Write = append(spec.Write, path)
		}
	}
	if grant.Caches {
		if err := openCaches(spec, s, layout); err != nil {
			return err
		}
	}
	spec.Hide, spec.Secrets, spec.Protect = layout.Hidden, layout.Secrets, layout.Protected
	spec.GitConfig, spec.HostPorts = grant.GitConfig, slices.Clone(grant.Ports)
	state, err := pathguard.Resolve("", s.dirs.State)
	spec.AsideDir = filepath.Join(state, "aside")
	return err
}

// hide closes those of the files that the command could read so far.
func hide(spec *sandbox.Spec, files []string) {
	for _, file := range files {
		holds := func(path string) bool { return beneath.Is(file, path) }
		if slices.ContainsFunc(spec.Read, holds) && !slices.ContainsFunc(spec.Hide, holds) {
			spec.Read = slices.DeleteFunc(spec.Read, func(path string) bool { return path == file })
			spec.Hide = append(slices.Clip(spec.Hide), file)
		}
	}
}

func openCaches(spec *sandbox.Spec, s *site, layout pathguard.Layout) error {
	if !s.policy.Sandbox.PrivateCaches {
		for _, dir := range layout.Caches {
			// In a read-only home folder the tool finds its cache missing, as it would without us.
			if os.MkdirAll(dir, 0o700) == nil {
				spec.Write = append(spec.Write, dir)
			}
		}
		return nil
	}
	dir, err := s.privateDir("cache")
	if err != nil {
		return err
	}
	spec.Write = append(spec.Write, dir)
	// Cargo keeps its settings, such as a mirror, in the folder that is its cache.
	settings := filepath.Join(cmp.Or(environ.Get(spec.Env, "CARGO_HOME"), filepath.Join(s.dirs.Home, ".cargo")), "config.toml")
	if root, err := os.OpenRoot(dir); err == nil {
		_ = root.Mkdir("cargo", 0o700)
		_ = root.Symlink(settings, "cargo/config.toml")
		root.Close()
	}
	spec.Env = slices.Clip(spec.Env)
	for _, tool := range [...]struct{ variable, folder string }{
		{"XDG_CACHE_HOME", "xdg"}, {"GOCACHE", "go-build"}, {"GOMODCACHE", "go-mod"}, {"GOPATH", "go"},
		{"npm_config_cache", "npm"}, {"PNPM_HOME", "pnpm"}, {"YARN_CACHE_FOLDER", "yarn"},
		{"BUN_INSTALL_CACHE_DIR", "bun"}, {"PIP_CACHE_DIR", "pip"}, {"UV_CACHE_DIR", "uv"},
		{"CARGO_HOME", "cargo"}, {"GRADLE_USER_HOME", "gradle"}, {"CCACHE_DIR", "ccache"},
	} {
		spec.Env = append(spec.Env, tool.variable+"="+filepath.Join(dir, tool.folder))
	}
	return nil
}

// privateDir makes a folder that only this workspace's commands are given.
func (s *site) privateDir(name string) (string, error) {
	id := sha256.Sum256([]byte(s.paths.Workspace()))
	dir := filepath.Join(s.dirs.Cache, "workspaces", fmt.Sprintf("%x", id[:6]), name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("the policy asks for a private %s folder: %w", name, err)
	}
	return pathguard.Resolve("", dir)
}

func bundles(policy *policies.Policy) (list []credentials.Bundle) {
	for _, name := range slices.Sorted(maps.Keys(policy.Credentials)) {
		bundle := policy.Credentials[name]
		list = append(list, credentials.Bundle{
			Name: name, Env: bundle.Env, Files: bundle.Files, Folders: bundle.Folders, Socket: bundle.Socket, Hosts: bundle.Hosts,
		})
	}
	return list
}

// scratchDir is where a command's lent sockets and files go. In a deep home
// folder, only the folder that the daemon's socket has moved to is short enough.
func (s *site) scratchDir() string {
	short := filepath.Dir(s.dirs.Socket)
	if strings.HasPrefix(short, "/tmp/gatekeeper-") {
		_ = os.Mkdir(short, 0o700)
		if info, err := os.Lstat(short); err == nil && info.Mode() == fs.ModeDir|0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return short
		}
	}
	return s.dirs.Runtime
}
