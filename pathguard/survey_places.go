package pathguard

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

func (s *survey) addPlace(p *place) {
	for variable := range strings.FieldsSeq(p.moved) {
		for _, root := range filepath.SplitList(s.variables[variable]) {
			s.addPlaceAt(p, filepath.Clean(root))
		}
	}
	for at := range strings.FieldsSeq(p.at) {
		for _, root := range s.locate(at) {
			s.addPlaceAt(p, root)
		}
	}
}

func (s *survey) addPlaceAt(p *place, root string) {
	if !filepath.IsAbs(root) {
		return
	}
	each := func(names string, add func(path string)) {
		for name := range strings.FieldsSeq(names) {
			if name == "." {
				add(root)
			} else {
				add(strings.TrimSuffix(root, "/") + "/" + name)
			}
		}
	}
	each(p.system, func(path string) { s.addRegion(path, effect.System) })
	each(p.cache, func(path string) {
		if cache := s.addRegion(path, effect.Cache); cache != "" {
			s.cacheUsers[cache] = p.program
		}
	})
	each(p.keystore, func(path string) { s.addGuarded(path, effect.Keystore, false) })
	each(p.control, func(path string) { s.addGuarded(path, effect.Control, false) })
	each(p.protected, func(path string) { s.addGuarded(path, effect.Protected, false) })
}

// addOddPlaces adds what the tables' notation can't express.
func (s *survey) addOddPlaces() {
	if above := s.variables["GEMINI_CLI_HOME"]; above != "" {
		s.addPlaceAt(&place{system: geminiReadable, keystore: geminiKeys, control: geminiSettings}, filepath.Join(above, ".gemini"))
	}
	s.addSavedOutput(cmp.Or(s.variables["CLAUDE_CONFIG_DIR"], s.home+"/.claude"), "{plans,projects/*/*/tool-results}")
	s.addSavedOutput(cmp.Or(s.variables["GEMINI_CLI_HOME"], s.home)+"/.gemini/tmp", "**/tool-outputs")
	for _, dir := range s.locate("$data/opencode") {
		s.addSavedOutput(dir, "tool-output")
	}
	const support = "/Library/Application Support/"
	if runtime.GOOS == "darwin" {
		for _, name := range applicationSupport {
			s.addGuarded(s.home+support+name, effect.Keystore, false)
		}
		for name := range strings.FieldsSeq("ClaudeCode GeminiCli Cursor opencode") {
			s.addGuarded(support+name, effect.Control, false)
		}
	}
	// Skills are often linked in, one by one, from where they are written.
	for _, at := range [...]string{"/.claude/skills", "/.codex/skills", "/.agents/skills"} {
		for _, entry := range list(s.home + at).entries {
			if skill := s.home + at + "/" + entry.name; entry.kind == os.ModeSymlink && exists(skill+"/SKILL.md") {
				s.addRegion(skill, effect.System)
			}
		}
	}
}

// addSavedOutput makes folders Readable but leaves them out of the Layout, so
// that only a command which names such a file is granted it.
func (s *survey) addSavedOutput(dir, glob string) {
	if resolved, trusted := s.resolve(filepath.Clean(dir), false); resolved != "" && trusted {
		s.savedOutput = append(s.savedOutput, pattern{escapeGlob(resolved) + "/" + glob, true})
	}
}

// readToolSettings learns of folders that were moved by `go env -w` or `npm config set`.
func (s *survey) readToolSettings() {
	learn := func(file, prefix, keys string) {
		content, err := filecache.Read(file, 1<<20)
		if err != nil {
			return
		}
		s.watch(file)
		for line := range strings.Lines(string(content)) {
			key, value, _ := strings.Cut(line, "=")
			key, value = strings.TrimSpace(key), strings.Trim(value, " \t\r\n\"'")
			if variable := prefix + strings.ReplaceAll(key, "-", "_"); listed(keys, key) && s.variables[variable] == "" {
				if beneath.Is(value, "~") {
					value = s.home + value[1:]
				}
				s.variables[variable] = strings.ReplaceAll(value, "${HOME}", s.home)
			}
		}
	}
	for _, file := range s.locate("$config/go/env") {
		learn(file, "", "GOPATH GOCACHE GOMODCACHE GOBIN")
	}
	learn(s.home+"/.npmrc", "npm_config_", "cache prefix store-dir cafile")
	s.addRegion(s.variables["npm_config_cafile"], effect.System)
}

// addPathDirs makes the folders on PATH readable, with what their programs need beside them.
func (s *survey) addPathDirs() {
	for _, dir := range filepath.SplitList(s.variables["PATH"]) {
		resolved, trusted := s.resolve(filepath.Clean(dir), false)
		if resolved == "" || slices.Contains(s.pathDirs, resolved) {
			continue
		}
		s.pathDirs = append(s.pathDirs, resolved)
		zone := s.region(resolved)
		if !trusted || tooWide(resolved, s.home) || zone == effect.System || zone == effect.Workspace || s.regions[resolved] == effect.Temp {
			continue
		}
		s.regions[resolved] = effect.System
		if zone != effect.Outside {
			s.addFixed(fixed{path: resolved, zone: effect.Protected})
			continue
		}
		prefix, name := parentOf(resolved), filepath.Base(resolved)
		switch {
		case tooWide(prefix, s.home) || name != "bin" && name != "shims":
		case isToolchain(prefix):
			s.addRegion(prefix, effect.System)
		default:
			for sibling := range strings.FieldsSeq("lib lib64 libexec include") {
				s.addRegion(prefix+"/"+sibling, effect.System)
			}
		}
	}
}

// isToolchain knows Go, a JDK, conda, a Python environment and the *env version managers.
func isToolchain(prefix string) bool {
	for marker := range strings.FieldsSeq("pkg/tool lib/modules conda-meta pyvenv.cfg shims") {
		if exists(prefix + "/" + marker) {
			return true
		}
	}
	return false
}

func (s *survey) addOwnFiles(dirs locations.Dirs, more []string) {
	// A caller with other XDG variables uses the usual folders, so both count.
	usual, _ := locations.For([]string{"HOME=" + dirs.Home})
	for _, d := range slices.Compact([]locations.Dirs{dirs, usual}) {
		for _, path := range [...]string{d.State, d.Runtime, d.Cache, d.Socket} {
			s.addGuarded(path, effect.Control, true)
		}
		if folder := filepath.Dir(d.Socket); strings.HasPrefix(folder, "/tmp/gatekeeper-") && folder == filepath.Dir(usual.Socket) {
			s.addGuarded(folder, effect.Control, true)
		}
		for _, path := range [...]string{d.Config, d.UserPolicy, d.SpecDir, filepath.Dir(d.SystemPolicy)} {
			s.addGuarded(path, effect.Control, false)
		}
	}
	for _, path := range more {
		s.addGuarded(path, effect.Control, false)
	}
}

// addGitFiles guards what decides which code git runs, and opens the user's own
// settings for reading: git stops if it can't read one.
func (s *survey) addGitFiles(repo *gitrepo.Repo) {
	if repo != nil {
		s.watch(repo.CommonDir + "/config")
		for _, name := range gitFiles {
			s.addGuarded(repo.CommonDir+"/"+name, effect.Protected, false)
		}
	}
	// Git refuses to run with settings that it can't parse, hooks included.
	config, err := repo.Config(s.env)
	if err != nil {
		s.unsettled = true
	}
	for _, source := range config.Sources() {
		if source.Scope == gitrepo.System {
			continue
		}
		if exists(source.File) {
			s.watch(source.File)
		}
		if source.Scope == gitrepo.Global {
			s.addRegion(source.File, effect.System)
		}
		s.addGuarded(source.File, effect.Protected, false)
	}
	for _, entry := range config.Entries() {
		if entry.Scope == gitrepo.Global && listed("core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir", entry.Key) {
			if beneath.Is(entry.Value, "~") {
				entry.Value = s.home + entry.Value[1:]
			}
			s.addRegion(entry.Value, effect.System)
		}
	}
	if repo != nil {
		for _, tree := range s.trees {
			inTree := *repo
			inTree.WorkTree = tree
			s.addGuarded(inTree.HooksDir(config), effect.Protected, false)
		}
	}
}

func (s *survey) addProjectFiles(tree string) {
	for _, file := range projectFiles {
		s.addGuarded(tree+"/"+file.path(), file.zone, false)
	}
	// Resolving a linked .env loses the name that marks it.
	for _, entry := range list(tree).entries {
		if entry.kind == os.ModeSymlink && secrecyOf(fold(entry.name)) == alwaysSecret {
			if target, _ := s.resolve(tree+"/"+entry.name, false); target != "" && !s.node(target).folder && !isSample(filepath.Base(target)) {
				s.addSecret(pattern{text: target})
			}
		}
	}
}
