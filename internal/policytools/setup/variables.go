package setup

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// needVariable proposes those of the user's variables that a name or pattern covers, and that commands don't get.
func (s *survey) needVariable(pattern, source string) {
	if strings.IndexAny(pattern, "*?[") == 0 {
		return
	}
	kept, _ := envscrub.Scrub(s.env, s.Policy.Env.Pass)
	for _, variable := range s.env {
		name, value, _ := strings.Cut(variable, "=")
		if !(names{strings.ToLower(pattern)}).has(name) || value == "" {
			continue
		}
		if !slices.Contains(kept, variable) || slices.Contains(s.Policy.Env.Pass, name) {
			s.propose(allowance.Env, name, source, "set in your environment")
		}
		for _, port := range address.LocalPorts(value) {
			s.proposePort(port, source, "your $"+name)
		}
	}
}

const leadsOutside = "it leads to a service or to keys outside the sandbox"

func (s *survey) vetVariable(name string) string {
	value, known := environ.Get(s.env, name), tools.Of(s.Policy.Tools())
	passed, _ := envscrub.Scrub([]string{name + "=" + value}, []string{name})
	plain, _ := envscrub.Scrub([]string{name + "=" + value}, []string{"*"})
	switch {
	case len(passed) == 0 || envscrub.Injects(name):
		return "it changes what programs run"
	case s.known.Never.Variables.has(name) || known.NeverPass.Has(name):
		return leadsOutside
	case isLocalAddress(value):
		return ""
	case !slices.Equal(plain, passed) || looksLikeKey(value):
		return "it looks like a secret; if you trust the project, use `gatekeeper allow env`"
	}
	return ""
}

// isLocalAddress reports whether a value names servers, and only ones on this machine.
func isLocalAddress(value string) bool {
	// A query can name another server, or hold the key of a service behind a local proxy.
	_, query, _ := strings.Cut(strings.ToLower(value), "?")
	if (names{"*host*", "*key*", "*token*"}).has(query) {
		return false
	}
	servers := address.Servers(value)
	return len(servers) > 0 && !slices.ContainsFunc(servers, func(server address.Server) bool {
		return !address.IsLoopback(server.Host)
	})
}

// looksLikeKey goes by the value alone, since a secret can have any name.
func looksLikeKey(value string) bool {
	return gate.Sanitize(nil, value) != strings.TrimSpace(value) ||
		slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" /.:,-_", r) }),
			func(word string) bool { return len(word) >= 16 && strings.ContainsAny(word, "0123456789") })
}
