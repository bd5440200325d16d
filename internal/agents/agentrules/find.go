package agentrules

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// WithFiles lists the agents that keep rules in files. Copilot takes its own as arguments.
func WithFiles() []Agent { return []Agent{Claude, Codex, Gemini, Cursor, OpenCode} }

// Find lists the permission files that an agent would read, weakest first.
func Find(agent Agent, env []string, workspace string) []string {
	return slices.DeleteFunc(candidates(agent, env, workspace), func(path string) bool {
		_, err := filecache.Stat(path)
		return filecache.Missing(err)
	})
}

func candidates(agent Agent, env []string, workspace string) (paths []string) {
	variable := func(name string) string { return environ.Get(env, name) }
	home := variable("HOME")
	in := func(dir string, names ...string) {
		for _, name := range names {
			if filepath.IsAbs(dir) {
				paths = append(paths, matching(filepath.Join(dir, name))...)
			}
		}
	}
	system := func(linux, mac string) string {
		if runtime.GOOS == "darwin" {
			return "/Library/Application Support/" + mac
		}
		return "/etc/" + linux
	}
	config := cmp.Or(variable("XDG_CONFIG_HOME"), home+"/.config")
	switch agent {
	case Claude:
		in(cmp.Or(variable("CLAUDE_CONFIG_DIR"), home+"/.claude"), "settings.json")
		in(workspace, ".claude/settings.json", ".claude/settings.local.json")
		if project := variable("CLAUDE_PROJECT_DIR"); project != workspace {
			in(project, ".claude/settings.json", ".claude/settings.local.json")
		}
		in(system("claude-code", "ClaudeCode"), "managed-settings.json", "managed-settings.d/*.json")
	case Codex:
		in("/etc/codex", "rules/*.rules")
		in(cmp.Or(variable("CODEX_HOME"), home+"/.codex"), "rules/*.rules")
		in(workspace, ".codex/rules/*.rules")
	case Gemini:
		// Gemini has a project's policy files switched off.
		in(cmp.Or(variable("GEMINI_CLI_HOME"), home), ".gemini/policies/*.toml", ".gemini/settings.json")
		in(workspace, ".gemini/settings.json")
		in(system("gemini-cli", "GeminiCli"), "policies/*.toml", "settings.json")
	case Cursor:
		in(cmp.Or(variable("CURSOR_CONFIG_DIR"), home+"/.cursor"), "cli-config.json", "permissions.json")
		in(config, "cursor/cli-config.json")
		in(workspace, ".cursor/cli.json", ".cursor/permissions.json")
	case OpenCode:
		in(config, "opencode/config.json", "opencode/opencode.json", "opencode/opencode.jsonc")
		in(variable("OPENCODE_CONFIG"), ".")
		in(workspace, "opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
		in(variable("OPENCODE_CONFIG_DIR"), "opencode.json", "opencode.jsonc")
		in(system("opencode", "opencode"), "opencode.json", "opencode.jsonc")
	}
	return paths
}

var (
	folders filecache.Cache[[]os.DirEntry]
	// files has a cache for each of WithFiles.
	files [5]filecache.Cache[*File]
)

// matching expands a last component of the form *.ext.
func matching(pattern string) (paths []string) {
	extension, isGlob := strings.CutPrefix(filepath.Base(pattern), "*")
	if !isGlob {
		return []string{pattern}
	}
	entries, _ := folders.Get(filepath.Dir(pattern), os.ReadDir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), extension) && !entry.IsDir() {
			paths = append(paths, filepath.Join(filepath.Dir(pattern), entry.Name()))
		}
	}
	return paths
}

// Load returns the rules that an agent has in force. A file that hasn't changed
// costs one stat. The error tells of files that couldn't be read; the Set then
// holds the rules of the others.
func Load(agent Agent, env []string, workspace string) (Set, error) {
	s := Set{Agent: agent, Home: filepath.Clean(environ.Get(env, "HOME")), Workspace: workspace}
	var errs []error
	for _, path := range candidates(agent, env, workspace) {
		errs = append(errs, s.addFile(path))
	}
	if agent == OpenCode {
		errs = append(errs, s.addText("OPENCODE_CONFIG_CONTENT", environ.Get(env, "OPENCODE_CONFIG_CONTENT")))
		if permission := environ.Get(env, "OPENCODE_PERMISSION"); permission != "" {
			errs = append(errs, s.addText("OPENCODE_PERMISSION", `{"permission":`+permission+"}"))
		}
	}
	return s, errors.Join(errs...)
}

func (s *Set) addFile(path string) error {
	file, err := files[slices.Index(WithFiles(), s.Agent)].Get(path, func(path string) (*File, error) {
		data, err := filecache.Read(path, MaxFileSize)
		if err != nil {
			return nil, err
		}
		return parse(path, data, s.Agent)
	})
	if err == nil {
		s.Rules = append(slices.Clip(s.Rules), file.Rules...)
	} else if !filecache.Missing(err) {
		return err
	}
	return nil
}

func (s *Set) addText(name, text string) error {
	file, err := parse(name, []byte(text), s.Agent)
	if err == nil {
		s.Rules = append(slices.Clip(s.Rules), file.Rules...)
	}
	return err
}
