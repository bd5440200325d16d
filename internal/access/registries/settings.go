package registries

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/access/lease"
)

// A settingsFile may hold logins next to harmless settings, so the sandbox hides it.
type settingsFile struct {
	ecosystem string
	path      string
	clean     func(text string) (cleaned string, harmless bool)
	// redirect points the tool at a cleaned copy. It is nil where the tool has no way.
	redirect func(l *lease.Lease, copied string) error
	// readers are the programs that insist on the file itself.
	readers []string
}

func (f *Finder) settingsFiles() []settingsFile {
	path := f.User.Path
	return []settingsFile{
		{"npm", f.npmrc(), cleanPlain, through("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"), []string{"yarn"}},
		{"npm", path("~/.yarnrc"), cleanPlain, nil, []string{"yarn"}},
		{"npm", path("~/.yarnrc.yml"), cleanPlain, nil, []string{"yarn"}},
		{"npm", path("~/.bunfig.toml"), cleanPlain, nil, []string{"bun", "bunx"}},
		{"npm", path("$XDG_CONFIG_HOME/pnpm/rc"), cleanPlain, nil, []string{"pnpm", "pnpx"}},
		{"npm", path("$XDG_CONFIG_HOME/pnpm/auth.ini"), cleanPlain, nil, []string{"pnpm", "pnpx"}},
		{"npm", path("$XDG_CONFIG_HOME/pnpm/config.yaml"), cleanPlain, nil, []string{"pnpm", "pnpx"}},
		{"pypi", path("~/.pip/pip.conf"), cleanPlain, through("PIP_CONFIG_FILE"), nil},
		{"pypi", f.User.FirstPath("$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf"), cleanPlain, through("PIP_CONFIG_FILE"), nil},
		{"pypi", path("$XDG_CONFIG_HOME/uv/uv.toml"), cleanPlain, redirectUv, []string{"uv", "uvx"}},
		{"maven", path("~/.m2/settings.xml"), cleanMaven, f.redirectMaven, nil},
		{"gradle", filepath.Join(f.gradleHome(), "gradle.properties"), cleanGradle, f.redirectGradle, nil},
		{"rubygems", path("~/.bundle/config"), cleanPlain, through("BUNDLE_USER_CONFIG"), nil},
		{"rubygems", path("~/.gemrc"), cleanPlain, nil, []string{"gem", "bundle"}},
	}
}

// Settings gives every command the harmless part of the user's settings: npm
// must go on obeying ignore-scripts, and Maven won't start if it can't read its
// file. programs are those that the line runs. The ecosystems in withLogins get
// their files whole.
func (f *Finder) Settings(l *lease.Lease, programs, withLogins []string) error {
	// Update checks would be refused, and the note on that would send an agent to ask for the host.
	l.Setenv("npm_config_update_notifier", "false")
	l.Setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
	// Once a day go would complain that it can't start its telemetry upload.
	l.Setenv("GO_TELEMETRY_CHILD", "2")
	forYarn := map[string]string{}
	for _, file := range f.settingsFiles() {
		text := f.User.ReadFile(file.path)
		if text == "" {
			continue
		}
		f.noteNetworkSettings(l, text)
		if l.Opened(file.path) {
			continue
		}
		if slices.Contains(withLogins, file.ecosystem) {
			l.Files(file.path)
			l.Variables(referencedVariables(text)...)
			continue
		}
		cleaned, harmless := file.clean(text)
		if !harmless {
			l.Withhold(file.ecosystem, file.path)
		}
		wanted := slices.ContainsFunc(file.readers, func(reader string) bool { return slices.Contains(programs, reader) })
		byYarn := wanted && file.readers[0] == "yarn"
		if !byYarn && (file.redirect == nil || harmless && slices.Contains(file.readers, "uv")) {
			// A copy is the rule, since a job that can read the file would see a later login.
			if wanted && harmless {
				l.Readable(file.path)
			}
			continue
		}
		copied, err := f.keepCopy(l, file.path, cleaned)
		if byYarn {
			forYarn[file.path] = copied
		}
		if err == nil && file.redirect != nil {
			err = file.redirect(l, copied)
		}
		if err != nil {
			return fmt.Errorf("copying the harmless settings of %s: %w", file.path, err)
		}
	}
	if !slices.Contains(programs, "yarn") {
		return nil
	}
	// As root, Yarn 1 would keep its cache under /usr/local, which no command may write.
	if os.Geteuid() == 0 && l.Getenv("XDG_CACHE_HOME") == "" {
		l.Setenv("XDG_CACHE_HOME", f.User.Path("~/.cache"))
	}
	return f.redirectYarn(l, forYarn)
}

// noteNetworkSettings picks up the proxy and certificates that a tool is set to use.
func (f *Finder) noteNetworkSettings(l *lease.Lease, text string) {
	if len(l.Hosts) == 0 {
		return
	}
	for line := range settingLines(text) {
		value := strings.Trim(line.value, `"'`)
		switch line.key {
		case "proxy", "https-proxy":
			if strings.Contains(value, ":") {
				l.Upstream = cmp.Or(l.Upstream, value)
			}
		case "cafile", "cert", "cainfo":
			l.Certificates(value)
		}
	}
}

// WithholdGoLogins is for a command that is not lent the go bundle. If `go env -w`
// has stored a login in a URL, it gets a copy of the file without.
func (f *Finder) WithholdGoLogins(l *lease.Lease) error {
	file := f.goSettings()
	text := f.User.ReadFile(file)
	if !strings.Contains(text, "@") || l.Opened(file) {
		return nil
	}
	var cleaned strings.Builder
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if kept, secrets := envscrub.Scrub([]string{"URL=" + value}, []string{"*"}); len(secrets) > 0 && len(kept) > 0 {
			line = name + strings.TrimPrefix(kept[0], "URL") + "\n"
		}
		cleaned.WriteString(line)
	}
	if cleaned.String() == text {
		return nil
	}
	copied, err := f.keepCopy(l, file, cleaned.String())
	l.Setenv("GOENV", copied)
	l.Withhold("go", file)
	return err
}

// referencedVariables lists NAME for each ${NAME} and ${env.NAME} in text.
func referencedVariables(text string) (names []string) {
	for _, part := range strings.Split(text, "${")[1:] {
		if end := strings.IndexAny(part, "}?:*["); end > 0 {
			names = append(names, strings.TrimPrefix(part[:end], "env."))
		}
	}
	return names
}

// keepCopy stores cleaned settings under a name made from their content, so that
// they are written once. The copy's folder has the name of the original's.
func (f *Finder) keepCopy(l *lease.Lease, original, cleaned string) (string, error) {
	root := filepath.Join(f.CacheDir, "settings", digest(original, cleaned))
	copied := filepath.Join(root, filepath.Base(filepath.Dir(original)), filepath.Base(original))
	if _, err := os.Stat(copied); err != nil {
		if err := writeWhole(copied, []byte(cleaned)); err != nil {
			return "", err
		}
	}
	root, err := filepath.EvalSymlinks(root)
	l.Read = append(l.Read, root)
	return copied, err
}
