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

	"github.com/gatekeeper/gatekeeper/internal/access/yamlfile"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

var (
	anyURL      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://[^\s"'<>,)\]]+`) })
	xmlComment  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<!--.*?-->`) })
	mavenURL    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<url>([^<]*)</url>`) })
	mavenMirror = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`<mirrorOf>(?:[^<]*,)?\s*(?:\*|external:\*|central)\s*[,<]`)
	})
)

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
	found.replaced = config.Source["crates-io"].ReplaceWith != ""
	return found, nil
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
	found.replaced = mavenMirror().MatchString(text)
	return found
}

func (f *Finder) gradleHome() string { return f.User.FirstPath("$GRADLE_USER_HOME", "~/.gradle") }

// gradleSources lists the repositories of the user's init scripts.
func (f *Finder) gradleSources() (found sources) {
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
	path := f.User.Path(file)
	text := f.User.ReadFile(path)
	describedAsYAML := func(s tools.Settings) bool { return s.Path == file && s.Format == "yaml" }
	if yamlfile.IsNamed(path) || slices.ContainsFunc(tools.Of(f.Tools).Settings, describedAsYAML) {
		for _, value := range yamlfile.Values(text, func(key string) bool { return tools.MatchAny(keys, key) }) {
			urls = append(urls, anyURL().FindAllString(value, -1)...)
		}
		return urls
	}
	for line := range settingLines(text) {
		// npm writes a scope's registry as @scope:registry.
		if !line.comment && tools.MatchAny(keys, line.key[strings.LastIndexByte(line.key, ':')+1:]) {
			value, _, _ := strings.Cut(line.value, " #")
			value, _, _ = strings.Cut(value, " ;")
			urls = append(urls, anyURL().FindAllString(value, -1)...)
		}
	}
	return urls
}
