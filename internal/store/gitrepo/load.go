package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

const (
	maxIncludeDepth = 10 // as in git
	maxConfigFiles  = 200
	maxConfigBytes  = 4 << 20
)

// Config reads the settings that git would see in r, given the environment env.
// A nil Repo has all but the repository's own.
func (r *Repo) Config(env []string) (*Config, error) {
	l := loader{repo: r, env: env}
	if err := l.load(); err != nil {
		return nil, err
	}
	if l.wantsRemotes {
		// A hasconfig condition looks at all remotes, also those that come after it.
		l = loader{repo: r, env: env, remotes: l.config.remoteURLs()}
		if err := l.load(); err != nil {
			return nil, err
		}
	}
	return l.config, nil
}

type loader struct {
	repo         *Repo
	env          []string
	config       *Config
	remotes      []string
	wantsRemotes bool
}

func (l *loader) load() error {
	home := environ.Get(l.env, "HOME")
	l.config = &Config{home: home}
	for _, source := range l.topSources() {
		if err := l.file(source, 0); err != nil {
			return err
		}
	}
	entries, err := commandEntries(l.env)
	if err != nil {
		return err
	}
	return l.add(entries, Source{Scope: Command}, 0)
}

func (l *loader) topSources() []Source {
	sources := make([]Source, 0, 6)
	if off := environ.Get(l.env, "GIT_CONFIG_NOSYSTEM"); !isTrue(off) {
		if file, ok := environ.Lookup(l.env, "GIT_CONFIG_SYSTEM"); ok {
			sources = append(sources, Source{file, System})
		} else {
			sources = append(sources, Source{"/etc/gitconfig", System})
			if runtime.GOOS == "darwin" {
				sources = append(sources, Source{"/usr/local/etc/gitconfig", System}, Source{"/opt/homebrew/etc/gitconfig", System})
			}
		}
	}
	if file, ok := environ.Lookup(l.env, "GIT_CONFIG_GLOBAL"); ok {
		sources = append(sources, Source{file, Global})
	} else {
		xdg := environ.Get(l.env, "XDG_CONFIG_HOME")
		sources = append(sources,
			Source{cmp.Or(xdg, l.config.home+"/.config") + "/git/config", Global},
			Source{l.config.home + "/.gitconfig", Global})
	}
	if r := l.repo; r != nil {
		sources = append(sources, Source{r.CommonDir + "/config", Local})
		if isTrue(r.formatValue("extensions.worktreeconfig")) {
			sources = append(sources, Source{r.GitDir + "/config.worktree", Worktree})
		}
	}
	return sources
}

func (l *loader) file(source Source, depth int) error {
	switch {
	case source.File == "" || source.File == os.DevNull:
		return nil
	case !filepath.IsAbs(source.File):
		return fmt.Errorf("git config %s: the path is not absolute", source.File)
	case depth > maxIncludeDepth || len(l.config.sources) >= maxConfigFiles:
		return fmt.Errorf("git config %s: too many includes", source.File)
	}
	l.config.sources = append(l.config.sources, source)
	entries, err := parsedFiles.Get(source.File, parseFile)
	if filecache.Missing(err) || errors.Is(err, fs.ErrPermission) && depth == 0 && source.Scope != Local && source.Scope != Worktree {
		return nil
	}
	if err != nil {
		return err
	}
	return l.add(entries, source, depth)
}

func (l *loader) add(entries []Entry, source Source, depth int) error {
	l.config.entries = slices.Grow(l.config.entries, len(entries))
	for _, entry := range entries {
		entry.File, entry.Scope = source.File, source.Scope
		l.config.entries = append(l.config.entries, entry)
		if !l.includes(entry) {
			continue
		}
		path := l.config.includedPath(entry.Value, source.File)
		if err := l.file(Source{path, source.Scope}, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) includes(entry Entry) bool {
	condition, conditional := strings.CutPrefix(entry.Key, "includeif.")
	if !conditional {
		return entry.Key == "include.path"
	}
	condition, isPath := strings.CutSuffix(condition, ".path")
	kind, pattern, _ := strings.Cut(condition, ":")
	switch {
	case !isPath:
	case kind == "gitdir" || kind == "gitdir/i":
		return l.inGitDir(pattern, entry.File, kind == "gitdir/i")
	case kind == "onbranch":
		branch := l.repo.Branch()
		return branch != "" && wildmatch(withAllBelow(pattern), branch)
	case kind == "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		l.wantsRemotes = true
		return ok && slices.ContainsFunc(l.remotes, func(url string) bool { return wildmatch(pattern, url) })
	}
	return false
}

func (l *loader) inGitDir(pattern, file string, fold bool) bool {
	if l.repo == nil {
		return false
	}
	switch {
	case strings.HasPrefix(pattern, "~/"):
		pattern = realPath("/", l.config.home) + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = filepath.Dir(realPath("/", file)) + pattern[1:]
	case !strings.HasPrefix(pattern, "/"):
		pattern = "**/" + pattern
	}
	spellings := []string{l.repo.GitDir}
	// At the top of a work tree git also tries the path by which the shell got there, links and all.
	if pwd := environ.Get(l.env, "PWD"); filepath.IsAbs(pwd) && realPath(pwd, ".git") == l.repo.GitDir {
		spellings = append(spellings, pwd+"/.git")
	}
	return slices.ContainsFunc(spellings, func(gitDir string) bool {
		if fold {
			return wildmatch(withAllBelow(strings.ToLower(pattern)), strings.ToLower(gitDir))
		}
		return wildmatch(withAllBelow(pattern), gitDir)
	})
}

func withAllBelow(pattern string) string {
	if strings.HasSuffix(pattern, "/") {
		return pattern + "**"
	}
	return pattern
}

// wildmatch matches as git does: braces are plain text, and a/** doesn't match a.
func wildmatch(pattern, name string) bool {
	pattern = strings.ReplaceAll(strings.ReplaceAll(pattern, "{", `\{`), "}", `\}`)
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	ok, _ := doublestar.Match(pattern, name)
	return ok
}

func (c *Config) remoteURLs() (urls []string) {
	for _, entry := range c.entries {
		if strings.HasPrefix(entry.Key, "remote.") && strings.HasSuffix(entry.Key, ".url") {
			urls = append(urls, entry.Value)
		}
	}
	return urls
}

var parsedFiles filecache.Cache[[]Entry]

func parseFile(path string) ([]Entry, error) {
	data, err := filecache.Read(path, maxConfigBytes)
	if err != nil {
		return nil, err
	}
	entries, err := ParseConfig(data)
	if err != nil {
		return nil, fmt.Errorf("git config %s: %w", path, err)
	}
	return entries, nil
}

// formatValue reads one of the keys that git takes from the repository's own file alone.
func (r *Repo) formatValue(key string) string {
	entries, _ := parsedFiles.Get(r.CommonDir+"/config", parseFile)
	value, _ := (&Config{entries: entries}).Get(key)
	return value
}

// commandEntries reads the settings that the environment itself holds.
func commandEntries(env []string) (entries []Entry, err error) {
	if text := environ.Get(env, "GIT_CONFIG_COUNT"); text != "" {
		count, err := strconv.Atoi(text)
		if err != nil || count < 0 {
			return nil, fmt.Errorf("GIT_CONFIG_COUNT is %q, which is no count", text)
		}
		for i := range count {
			key, hasKey := environ.Lookup(env, "GIT_CONFIG_KEY_"+strconv.Itoa(i))
			value, hasValue := environ.Lookup(env, "GIT_CONFIG_VALUE_"+strconv.Itoa(i))
			if !hasKey || !hasValue {
				return nil, fmt.Errorf("GIT_CONFIG_KEY_%d or its value is not set", i)
			}
			entries = append(entries, Entry{Key: CanonicalKey(key), Value: value})
		}
	}
	rest := environ.Get(env, "GIT_CONFIG_PARAMETERS")
	for ; rest != ""; rest = strings.TrimLeft(rest, " \t\n\r") {
		var key, value string
		var ok, hasValue bool
		key, rest, ok = cutQuoted(rest)
		if after, split := strings.CutPrefix(rest, "="); !split {
			key, value, hasValue = strings.Cut(key, "=")
		} else if rest = after; strings.HasPrefix(rest, "'") {
			value, rest, ok = cutQuoted(rest)
			hasValue = true
		}
		if !ok {
			return nil, errors.New("GIT_CONFIG_PARAMETERS is malformed")
		}
		if !hasValue {
			value = "true"
		}
		entries = append(entries, Entry{Key: CanonicalKey(strings.TrimSpace(key)), Value: value})
	}
	return entries, nil
}

// cutQuoted reads one word in git's single quoting, where \' and \! stand between quoted parts.
func cutQuoted(text string) (word, rest string, ok bool) {
	for strings.HasPrefix(text, "'") {
		part, after, closed := strings.Cut(text[1:], "'")
		if !closed {
			break
		}
		word += part
		if !strings.HasPrefix(after, `\''`) && !strings.HasPrefix(after, `\!'`) {
			return word, after, true
		}
		word, text = word+after[1:2], after[2:]
	}
	return "", "", false
}

// homeOf finds a user's home in /etc/passwd, and else assumes that it lies in homes.
func homeOf(user, homes string) string {
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); fields[0] == user && len(fields) > 5 {
			return fields[5]
		}
	}
	return filepath.Join(homes, user)
}
