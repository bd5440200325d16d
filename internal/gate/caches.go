package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gatekeeper/gatekeeper/internal/access"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

func openCaches(plan *sandbox.Plan, s *site, layout pathguard.Layout) error {
	if !s.policy.Sandbox.PrivateCaches {
		for _, dir := range layout.Caches {
			// In a read-only home folder the tool finds its cache missing, as it would without us.
			if os.MkdirAll(dir, 0o700) == nil {
				plan.Write = append(plan.Write, dir)
			}
		}
		return nil
	}
	dir, err := s.privateDir("cache")
	if err != nil {
		return err
	}
	plan.Write = append(plan.Write, dir)
	plan.Env = slices.Concat(plan.Env, access.PrivateCaches(s.policy.Tools(), dir, s.dirs.Home, plan.Env))
	return nil
}

// privateDir makes a folder that only this workspace's commands are given.
func (s *site) privateDir(name string) (string, error) {
	dir := filepath.Join(s.dirs.WorkspaceCache(s.paths.Workspace()), name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("the policy asks for a private %s folder: %w", name, err)
	}
	return pathguard.Resolve("", dir)
}
