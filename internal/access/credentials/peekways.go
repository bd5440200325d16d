package credentials

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

// environmentQuery finds jq's and yq's names for the environment, but not a field such as .env.
var environmentQuery = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^\w."])(env|strenv|envsubst|ENV)($|[^\w":])`)
})

// divertsLogin reports whether a variable, or a key of git's, could have a login
// logged, or sent to a server that the workspace has started.
func divertsLogin(name string) bool {
	name = strings.ToLower(name)
	return name == "home" || name == "xdg_config_home" || slices.ContainsFunc([]string{
		"proxy", "ssl", "cert", "ca_bundle", "cafile", "curloptresolve", "endpoint_url", "trace_redact", "git_config_", "userconfig", "include.", "includeif.",
	}, func(part string) bool { return strings.Contains(name, part) })
}

func diverts(name string) string { return "sets " + name + ", which can send a login elsewhere" }

// settingsOf returns the names that a call sets for the program which it starts, or for itself.
func settingsOf(c *effect.Command) (names []string) {
	var words []string
	switch filepath.Base(c.Name[0]) {
	case "env", "export":
		words = strings.Fields(strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(c.Text))
	case "git":
		for _, value := range valuesOf(c, "-c", "--config", "--config-env") {
			words = append(words, value.Text)
		}
	}
	for _, word := range words {
		if name, _, ok := strings.Cut(word, "="); ok && !strings.HasPrefix(name, "-") {
			names = append(names, name)
		}
	}
	return names
}

// listsVariables reports whether export, declare or their kin print variables, as they do with -p or with no name.
func listsVariables(clause *syntax.DeclClause) bool {
	return !slices.ContainsFunc(clause.Args, func(arg *syntax.Assign) bool { return arg.Name != nil }) ||
		slices.ContainsFunc(clause.Args, func(arg *syntax.Assign) bool {
			return arg.Name == nil && arg.Value != nil && (arg.Value.Lit() == "" || strings.Contains(arg.Value.Lit(), "p"))
		})
}

func showsEnvironment(line effect.Line, c *effect.Command) bool {
	queries := func(filter effect.Argument) bool {
		return filter.Unknown || environmentQuery().MatchString(filter.Text)
	}
	switch filepath.Base(c.Name[0]) {
	case "printenv", "envsubst":
		return true
	case "export", "declare", "typeset": // after builtin or command
		return !strings.Contains(c.Text, "=")
	case "env":
		return !slices.ContainsFunc(line.Commands, func(inner *effect.Command) bool { return inner.Parent == c })
	case "set":
		return len(c.Flags)+len(c.Operands) == 0
	case "ps":
		return slices.ContainsFunc(c.Operands, func(o effect.Argument) bool { return o.Unknown || strings.Contains(o.Text, "e") })
	case "awk", "gawk", "mawk", "nawk":
		return strings.Contains(c.Text, "ENVIRON")
	case "jq", "gojq", "jaq", "yq":
		return len(c.Operands) > 0 && queries(c.Operands[0]) || slices.ContainsFunc(c.Flags, func(flag effect.Flag) bool {
			return slices.Contains(flag.Names, "-f") || slices.Contains(flag.Names, "--from-file")
		})
	case "gh", "glab":
		return slices.ContainsFunc(valuesOf(c, "--jq", "-q"), queries)
	}
	return false
}

func valuesOf(c *effect.Command, flags ...string) (values []effect.Argument) {
	for _, flag := range c.Flags {
		if flag.Value != nil && slices.ContainsFunc(flags, func(name string) bool { return slices.Contains(flag.Names, name) }) {
			values = append(values, *flag.Value)
		}
	}
	return values
}
