package registries

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

const askTimeout = 30 * time.Second

// goSources asks the go command, which alone knows its defaults.
func (f *Finder) goSources(ctx context.Context) (sources, error) {
	program := f.User.Find("go")
	if program == "" {
		return sources{}, nil
	}
	settings := f.goSettings()
	return f.cached(f.key(program, "goproxy", "gosumdb", "goenv", "goroot"), func(a *answer) error {
		a.dependsOn(program, settings)
		// The last keeps go from leaving a telemetry process behind.
		overrides := []string{"GOTOOLCHAIN=local", "GOFLAGS=", "GOWORK=off", "GO_TELEMETRY_CHILD=2"}
		if !f.User.Owns(settings) {
			overrides = append(overrides, "GOENV=off")
		}
		var env struct{ GOPROXY, GOSUMDB, GOENV, GOROOT string }
		if err := f.ask(ctx, &env, overrides, program, "env", "-json", "GOPROXY", "GOSUMDB", "GOENV", "GOROOT"); err != nil {
			return err
		}
		a.dependsOn(env.GOENV, filepath.Join(env.GOROOT, "go.env"))
		for proxy := range strings.FieldsFuncSeq(env.GOPROXY, func(r rune) bool { return r == ',' || r == '|' }) {
			a.Registries = append(a.Registries, goURL(proxy))
		}
		// GOSUMDB is NAME[+KEY] [URL].
		if words := strings.Fields(env.GOSUMDB); len(words) > 1 {
			a.Others = []string{goURL(words[1])}
		} else if len(words) == 1 {
			name, _, _ := strings.Cut(words[0], "+")
			a.Others = []string{goURL(name)}
		}
		return nil
	})
}

func (f *Finder) goSettings() string { return f.User.FirstPath("$GOENV", "$XDG_CONFIG_HOME/go/env") }

// goURL adds the scheme that Go assumes. Words such as "direct" and "off" give "".
func goURL(entry string) string {
	if entry = strings.TrimSpace(entry); strings.ContainsAny(entry, ".:") && !strings.Contains(entry, ":/") {
		entry = "https://" + entry
	}
	return withoutLogin(entry)
}

func (f *Finder) npmrc() string {
	return f.User.FirstPath("$npm_config_userconfig", "$NPM_CONFIG_USERCONFIG", "~/.npmrc")
}

// askNpm asks npm, or a program that answers as it does.
func (f *Finder) askNpm(ctx context.Context, program string) (sources, error) {
	// Corepack runs the real program from a cache that commands can write.
	if real, _ := filepath.EvalSymlinks(program); program == "" || strings.Contains(real, "/corepack/") {
		return sources{}, nil
	}
	return f.cached(f.key(program, "npm_config_"), func(a *answer) error {
		a.dependsOn(program, f.npmrc())
		overrides := []string{"npm_config_update_notifier=false", "npm_config_logs_max=0"}
		if !f.User.Owns(f.npmrc()) {
			overrides = append(overrides, "npm_config_userconfig=/dev/null")
		}
		var config map[string]any
		if err := f.ask(ctx, &config, overrides, program, "config", "list", "--json"); err != nil {
			return err
		}
		for key, value := range config {
			if text, _ := value.(string); key == "registry" || strings.HasSuffix(key, ":registry") {
				a.Registries = append(a.Registries, withoutLogin(text))
			} else if key == "globalconfig" {
				a.dependsOn(text)
			}
		}
		slices.Sort(a.Registries)
		return nil
	})
}

// key names a question: the program, the user, and the variables with these lower-case prefixes.
func (f *Finder) key(program string, prefixes ...string) []string {
	key := []string{program, f.User.Home, f.User.Getenv("XDG_CONFIG_HOME")}
	for _, entry := range f.User.CallerEnv {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(entry), prefix) }) {
			key = append(key, entry, fmt.Sprint(f.User.Mentions(entry)))
		}
	}
	return key
}

func (f *Finder) ask(ctx context.Context, reply any, env []string, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := f.User.Command(ctx, program, args...)
	cmd.Env = append(cmd.Env, env...)
	out, err := outside.Output(cmd)
	if err == nil {
		err = json.Unmarshal([]byte(out), reply)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", program, strings.Join(args, " "), err)
	}
	return nil
}
