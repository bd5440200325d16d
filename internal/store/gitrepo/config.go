package gitrepo

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Scope says which layer of the configuration an entry belongs to.
type Scope string

// The scopes, in the order that git reads them and by git's names.
const (
	System   Scope = "system"
	Global   Scope = "global"
	Local    Scope = "local"
	Worktree Scope = "worktree"
	Command  Scope = "command" // GIT_CONFIG_COUNT and GIT_CONFIG_PARAMETERS
)

// An Entry is one setting.
type Entry struct {
	// Key has its section and name in lower case, and its subsection as written.
	Key string
	// Value is "true" for a key that stands alone.
	Value string
	File  string
	Line  int
	Scope Scope
}

// A Config is all the settings that git would see. A nil Config is empty.
type Config struct {
	entries []Entry
	sources []Source
	home    string
}

// A Source is a file that git takes settings from, or would if it existed.
type Source struct {
	File  string
	Scope Scope
}

// Entries returns every setting, weakest first. The caller must not change them.
func (c *Config) Entries() []Entry {
	if c == nil {
		return nil
	}
	return c.entries
}

// Sources lists the files that were looked for, included ones too.
func (c *Config) Sources() []Source {
	if c == nil {
		return nil
	}
	return c.sources
}

// Get returns the value of key that wins.
func (c *Config) Get(key string) (string, bool) {
	key = CanonicalKey(key)
	for _, entry := range slices.Backward(c.Entries()) {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// Path is Get with a leading ~ expanded.
func (c *Config) Path(key string) (string, bool) {
	value, ok := c.Get(key)
	if !ok {
		return "", false
	}
	return c.expandHome(value), true
}

func (c *Config) expandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	if name == "" {
		return c.home + path[1:]
	}
	return homeOf(name, filepath.Dir(c.home)) + path[1+len(name):]
}

// CanonicalKey spells key as Entry.Key does.
func CanonicalKey(key string) string {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if lower := strings.ToLower(key); first == last || lower == key {
		return lower
	}
	return strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
}

// IsPreference reports whether a canonical key is one that names no program, file or server.
func IsPreference(key string) bool {
	switch key {
	case "user.name", "user.email", "core.autocrlf", "core.eol", "core.quotepath", "init.defaultbranch", "pull.rebase", "pull.ff",
		"fetch.prune", "push.autosetupremote", "rebase.autostash", "rebase.autosquash", "rerere.enabled", "merge.conflictstyle", "merge.ff":
		return true
	}
	return false
}

func isTrue(value string) bool {
	switch strings.ToLower(value) {
	case "false", "no", "off":
		return false
	}
	return strings.Trim(value, "0") != ""
}
