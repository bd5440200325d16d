package pathguard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A survey fills in a Guard. It looks at no file twice, and at nothing below a
// folder that is missing.
type survey struct {
	*Guard
	env       []string
	variables map[string]string
	nodes     map[string]node
	listings  map[string]listing
}

func newSurvey(g *Guard, env []string) *survey {
	s := &survey{Guard: g, env: env, variables: make(map[string]string, len(env)), nodes: make(map[string]node, 300)}
	s.nodes["/"], s.listings = node{folder: true}, map[string]listing{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		s.variables[name] = value
	}
	return s
}

func (s *survey) run(config Config, dirs locations.Dirs) (err error) {
	// Regions that commands can write come first: links in them aren't trusted.
	repo := s.addWorkspace()
	s.addMachine()
	s.readToolSettings()
	s.addTools()
	s.addPathDirs()
	s.addOwnFiles(dirs, config.Control)
	s.addGitFiles(repo)
	for _, tree := range s.trees {
		s.addProjectFiles(tree)
	}
	if s.read, err = s.policyPaths(config.Read, true); err != nil {
		return err
	}
	if s.write, err = s.policyPaths(config.Write, true); err != nil {
		return err
	}
	secrets, err := s.policyPaths(config.Secret, false)
	for _, p := range secrets {
		s.addSecret(p)
	}
	return err
}

func (s *survey) addWorkspace() *gitrepo.Repo {
	if s.workspace == "" {
		return nil
	}
	s.watch(s.workspace)
	s.trees = []string{s.workspace}
	repo := gitrepo.At(s.workspace)
	if repo != nil {
		s.watch(s.workspace + "/.git")
	}
	if owns := repo.OwnsGitDir(); repo != nil && !owns {
		s.watch(repo.GitDir + "/index") // which may yet show it
	} else if owns && !tooWide(repo.CommonDir, s.home) {
		s.watch(repo.CommonDir + "/worktrees")
		s.trees = slices.DeleteFunc(repo.Worktrees(), func(tree string) bool { return tooWide(tree, s.home) })
		s.gitDir = repo.CommonDir
		s.sharedGitDirs = slices.DeleteFunc(repo.SharedDirs(), func(dir string) bool { return tooWide(dir, s.home) })
		for _, dir := range append(s.sharedGitDirs, s.gitDir) {
			s.regions[dir] = effect.Workspace
		}
		// `git worktree move` rewrites these, and nothing in the folders that we watch.
		for _, entry := range list(s.gitDir + "/worktrees").entries {
			s.watch(s.gitDir + "/worktrees/" + entry.name + "/gitdir")
		}
	}
	for _, tree := range s.trees {
		s.regions[tree] = effect.Workspace
	}
	return repo
}

func (s *survey) addMachine() {
	for _, dir := range s.known.Temp {
		// HOME may lie in a temp folder, or be one.
		if resolved, _ := s.resolve(dir, false); resolved != "" && s.region(resolved) == effect.Outside {
			s.regions[resolved] = effect.Temp
		}
	}
	if _, taken := s.regions[s.home]; !taken {
		s.regions[s.home] = effect.Outside
	}
	for _, dir := range s.known.System {
		if resolved, _ := s.resolve(dir, false); resolved != "" && s.regions[resolved] == "" {
			s.regions[resolved] = effect.System
		}
	}
	s.addRegion(s.variables["TMPDIR"], effect.Temp)
}

// addRegion opens up a folder, unless that would open the home folder or narrow
// what is already writable. It returns the resolved path if it did.
func (s *survey) addRegion(path string, zone effect.Zone) string {
	resolved, trusted := s.resolve(path, false)
	if resolved == "" || !trusted || tooWide(resolved, s.home) || s.regions[resolved] != "" {
		return ""
	}
	if around := s.region(resolved); around == zone || around == effect.Workspace || around == effect.Temp {
		return ""
	}
	s.regions[resolved] = zone
	return resolved
}

// addGuarded guards a path under its own name, and wherever its links lead.
func (s *survey) addGuarded(path string, zone effect.Zone, private bool) {
	resolved, _ := s.resolve(path, true)
	if resolved == "" {
		return
	}
	s.addFixed(fixed{resolved, zone, private})
	if resolved != path {
		// Replacing a link changes what it stands for.
		if parent, _ := s.resolve(filepath.Dir(path), true); parent != "" && zone != effect.Keystore {
			s.addFixed(fixed{filepath.Join(parent, filepath.Base(path)), zone, private})
		}
	}
	if private || !s.node(resolved).folder {
		return
	}
	// Dotfile managers and hook installers link single files into such folders.
	s.watchIfOurs(resolved)
	for _, entry := range list(resolved).entries {
		if entry.kind != fs.ModeSymlink {
			continue
		}
		if target, _ := s.resolve(resolved+"/"+entry.name, false); target != "" && !s.node(target).folder && s.region(target) != effect.System {
			s.addFixed(fixed{path: target, zone: zone})
		}
	}
}

func (s *survey) addFixed(f fixed) {
	if tooWide(f.path, s.home) || s.regions[f.path] == effect.Temp || beneath.Is(f.path, "/dev") && !beneath.Is(f.path, "/dev/shm") {
		return
	}
	// A hook folder or a variable may name the workspace, which must stay usable.
	if f.zone == effect.Protected && beneath.Is(s.workspace, f.path) {
		return
	}
	folded := fold(f.path)
	if old := s.guarded[folded]; old != nil {
		if old.zone == effect.Protected || f.private || f.zone == effect.Keystore && !old.private {
			*old = f
		}
		return
	}
	s.guarded[folded] = &f
	for dir := parentOf(folded); dir != ""; dir = parentOf(dir) {
		s.above[dir] = append(s.above[dir], &f)
	}
}

func (s *survey) addSecret(p pattern) {
	s.secret = append(s.secret, pattern{fold(p.text), p.glob})
	if !p.glob {
		s.namedSecrets = append(s.namedSecrets, p.text)
	}
}

// locate calls use with each place that one of a tool's paths stands for.
func (s *survey) locate(path string, use func(string)) {
	tools.Each(path, s.home, func(name string) string { return s.variables[name] }, use)
}
