package registries

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

var (
	anyURL      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://[^\s"'<>,)\]]+`) })
	xmlComment  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<!--.*?-->`) })
	mavenURL    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<url>([^<]*)</url>`) })
	mavenMirror = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`<mirrorOf>(?:[^<]*,)?\s*(?:\*|external:\*|central)\s*[,<]`)
	})
)

func (f *Finder) pythonSources() sources {
	primary := f.variables("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "PIPENV_PYPI_MIRROR")
	extra := f.variables("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_EXTRA_INDEX_URL", "UV_INDEX")
	for _, file := range []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf", "$PIP_CONFIG_FILE"} {
		primary = append(primary, f.urlsIn(file, "index-url", "index_url")...)
		extra = append(extra, f.urlsIn(file, "extra-index-url", "extra_index_url", "find-links")...)
	}
	for _, file := range []string{"/etc/uv/uv.toml", "$XDG_CONFIG_HOME/uv/uv.toml"} {
		extra = append(extra, f.urlsIn(file, "url", "index-url", "extra-index-url")...)
	}
	if len(primary) == 0 {
		primary = []string{"https://pypi.org/simple"}
	}
	found := sources{Registries: append(primary, extra...)}
	if slices.ContainsFunc(found.Registries, func(address string) bool { return HostOf(address) == "pypi.org:443" }) {
		found.Others = []string{"https://files.pythonhosted.org"}
	}
	return found
}

func (f *Finder) cargoHome() string { return f.User.FirstPath("$CARGO_HOME", "~/.cargo") }

func (f *Finder) cargoSettings() string {
	file := filepath.Join(f.cargoHome(), "config")
	return strings.TrimPrefix(cmp.Or(f.User.ReadFile(file), f.User.ReadFile(file+".toml")), byteOrderMark)
}

func (f *Finder) cargoSources() (found sources, err error) {
	type source struct {
		Registry, Index string
		ReplaceWith     string `toml:"replace-with"`
	}
	var config struct{ Source, Registries map[string]source }
	if err := toml.Unmarshal([]byte(f.cargoSettings()), &config); err != nil {
		return found, fmt.Errorf("%s/config.toml: %w", f.cargoHome(), err)
	}
	for _, s := range slices.Concat(slices.Collect(maps.Values(config.Source)), slices.Collect(maps.Values(config.Registries))) {
		found.Registries = append(found.Registries, cmp.Or(s.Registry, s.Index))
	}
	for _, entry := range f.User.CallerEnv {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			found.Registries = append(found.Registries, value)
		}
	}
	if config.Source["crates-io"].ReplaceWith == "" {
		found.Others = []string{"https://index.crates.io", "https://static.crates.io"}
	}
	return found, nil
}

func mavenCentral() []string {
	return []string{"https://repo.maven.apache.org", "https://repo1.maven.org"}
}

func (f *Finder) mavenSources() (found sources) {
	var text string
	for _, file := range []string{"~/.m2/settings.xml", "$MAVEN_HOME/conf/settings.xml", "/etc/maven/settings.xml"} {
		text += xmlComment().ReplaceAllString(f.User.ReadFile(f.User.Path(file)), "")
	}
	for _, match := range mavenURL().FindAllStringSubmatch(text, -1) {
		// Maven's own settings block plain HTTP with a mirror at this address.
		if !strings.Contains(match[1], "//0.0.0.0") {
			found.Registries = append(found.Registries, html.UnescapeString(match[1]))
		}
	}
	found.Registries = append(found.Registries, f.variables("MVNW_REPOURL")...)
	if !mavenMirror().MatchString(text) {
		found.Others = mavenCentral()
	}
	return found
}

func (f *Finder) gradleHome() string { return f.User.FirstPath("$GRADLE_USER_HOME", "~/.gradle") }

// gradleSources lists the repositories that Gradle has shorthands for, and those of the user's init scripts.
func (f *Finder) gradleSources() sources {
	found := sources{Others: append(mavenCentral(), "https://plugins.gradle.org", "https://plugins-artifacts.gradle.org",
		"https://services.gradle.org", "https://dl.google.com", "https://maven.google.com")}
	single, _ := filepath.Glob(filepath.Join(f.gradleHome(), "init.gradle*"))
	several, _ := filepath.Glob(filepath.Join(f.gradleHome(), "init.d", "*.gradle*"))
	for _, script := range append(single, several...) {
		for line := range strings.Lines(f.User.ReadFile(script)) {
			if code := strings.TrimSpace(line); !strings.HasPrefix(code, "/") && !strings.HasPrefix(code, "*") {
				code, _, _ = strings.Cut(code, " //")
				found.Registries = append(found.Registries, anyURL().FindAllString(code, -1)...)
			}
		}
	}
	return found
}

func (f *Finder) rubySources() sources {
	found := sources{Registries: f.urlsIn("~/.gemrc", "sources"), Others: []string{"https://rubygems.org", "https://index.rubygems.org"}}
	for line := range strings.Lines(f.User.ReadFile(f.User.Path("~/.bundle/config"))) {
		if strings.HasPrefix(line, "BUNDLE_MIRROR__") {
			found.Registries = append(found.Registries, anyURL().FindAllString(line, -1)...)
		}
	}
	return found
}

// variables returns the URLs in the caller's variables.
func (f *Finder) variables(names ...string) (urls []string) {
	for _, name := range names {
		if value := f.User.Getenv(name); value != "" {
			urls = append(urls, anyURL().FindAllString(value, -1)...)
		}
	}
	return urls
}

// urlsIn returns the URLs that one of the user's files gives for the keys.
func (f *Finder) urlsIn(file string, keys ...string) (urls []string) {
	for line := range settingLines(f.User.ReadFile(f.User.Path(file))) {
		// npm writes a scope's registry as @scope:registry.
		if !line.comment && slices.Contains(keys, line.key[strings.LastIndexByte(line.key, ':')+1:]) {
			value, _, _ := strings.Cut(line.value, " #")
			value, _, _ = strings.Cut(value, " ;")
			urls = append(urls, anyURL().FindAllString(value, -1)...)
		}
	}
	return urls
}
