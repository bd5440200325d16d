// Package envscrub turns a caller's environment into one that is fit for a
// command that is not trusted.
//
// [Scrub] keeps the variables that toolchains need and drops the rest, so a
// secret with an unusual name is dropped as well. It also returns the values
// that look secret, for masking in the command's output.
//
// Judge a command with the scrubbed environment, since that is the one it runs with.
//
// The exported API only grows. The lists of names may change in any release.
package envscrub

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// Scrub filters env, a list of NAME=value. Where a name repeats, the last value
// counts. Entries that are not of that form are dropped.
//
// pass names more variables to keep. A pattern such as "APP_*" keeps only those
// that neither look secret nor inject code. An exact name keeps the variable as
// it is, unless it would change how bash reads a command (BASH_ENV, IFS,
// exported functions) or is one of gatekeeper's own.
//
// Otherwise a password inside a URL is cut out of a variable that is kept.
//
// secrets maps the name of a variable, kept or not, to the secret in it. Further
// secrets in the same variable have the names NAME#2, NAME#3 and so on.
func Scrub(env, pass []string) (kept []string, secrets map[string]string) {
	kept = make([]string, 0, len(env))
	secrets = map[string]string{}
	seen := make(map[string]bool, len(env))
	for _, entry := range slices.Backward(env) {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || name == "" || seen[name] || strings.ContainsRune(entry, 0) {
			continue
		}
		seen[name] = true
		secret := inspect(name, value)
		secret.record(name, secrets)
		switch {
		case steersShell(name) || strings.HasPrefix(name, "GATEKEEPER_"):
		case slices.Contains(pass, name):
			kept = append(kept, entry)
		case secret.whole:
		case Injects(name):
			if isInert(name, value) {
				kept = append(kept, entry)
			}
		case toolchainNeeds(name) || matchesAny(pass, name):
			kept = append(kept, name+"="+secret.rest)
		}
	}
	slices.Reverse(kept)
	return kept, secrets
}

// toolchainNeeds is the allowlist. Scrub asks it only about variables that
// neither look secret nor inject code, which is what makes prefixes safe.
func toolchainNeeds(name string) bool {
	known := tools.Builtin()
	return known.Pass.Has(name) && !known.NeverPass.Has(name)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	})
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}
