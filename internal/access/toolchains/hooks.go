package toolchains

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A SkippedHooks is an installer of git hooks that a package uses, and that has not run.
type SkippedHooks struct {
	Installer string
	// Line runs it, in the package's folder Dir.
	Line, Dir string
}

// SkippedHooks looks at the package around dir, after an install by the package manager named.
func (s Site) SkippedHooks(manager, dir string) (skipped []SkippedHooks) {
	repo := gitrepo.Find(dir)
	if repo == nil {
		return nil
	}
	config, _ := repo.Config(s.Env)
	for _, installer := range s.Tools.HookInstallers {
		found, text := s.nearest(dir, "package.json", func(text string) bool { return strings.Contains(text, installer.Name) })
		var manifest struct{ Scripts, DevDependencies map[string]string }
		if json.Unmarshal([]byte(text), &manifest) != nil || hasRun(installer, repo.HooksDir(config)) {
			continue
		}
		scripts := []string{"prepare", "postinstall", "install", "preinstall"}
		at := slices.IndexFunc(scripts, func(name string) bool { return strings.Contains(manifest.Scripts[name], installer.Name) })
		if at >= 0 {
			skipped = append(skipped, SkippedHooks{installer.Name, manager + " run " + scripts[at], found})
		} else if installer.Line != "" && manifest.DevDependencies[installer.Name] != "" {
			skipped = append(skipped, SkippedHooks{installer.Name, installer.Line, found})
		}
	}
	return skipped
}

func hasRun(installer tools.HookInstaller, hooks string) bool {
	hookFiles, _ := filepath.Glob(hooks + "/*")
	return slices.ContainsFunc(hookFiles, func(file string) bool {
		text, _ := filecache.Read(file, 1<<16)
		spelling := strings.NewReplacer("_", "-").Replace(strings.ToLower(string(text)))
		return strings.Contains(spelling, installer.Name)
	})
}
