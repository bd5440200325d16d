package credentials

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/inject"
	"github.com/gatekeeper/gatekeeper/internal/access/lease"
)

// IsInjected reports whether the proxy holds the bundle.
func IsInjected(uses []effect.Injection, bundle string) bool {
	return slices.ContainsFunc(uses, func(use effect.Injection) bool { return use.Credential == bundle })
}

// LimitOf returns readOnly, unless one of the uses of the bundle is full.
func LimitOf(uses []effect.Injection, bundle string, readOnly inject.Limit) inject.Limit {
	if slices.ContainsFunc(uses, func(use effect.Injection) bool { return use.Credential == bundle && use.Access == effect.FullAccess }) {
		return nil
	}
	return readOnly
}

// uses returns what the grant says of a bundle. One of which it says nothing may read.
func (l *lender) uses(bundle string) []effect.Injection {
	if !IsInjected(l.Injected, bundle) {
		return []effect.Injection{{Credential: bundle, Access: effect.ReadAccess}}
	}
	return slices.DeleteFunc(slices.Clone(l.Injected), func(use effect.Injection) bool { return use.Credential != bundle })
}

// Inject gives a command placeholders for a bundle of the user's own.
func Inject(l *lease.Lease, bundle Bundle) error {
	secret := inject.Secret{Bundle: bundle.Name, AnyHeader: true}
	for _, host := range bundle.Hosts {
		name, port, err := net.SplitHostPort(host)
		if err != nil {
			name, port = strings.Trim(host, "[]"), "443"
		}
		t, err := egress.ParseTarget(strings.TrimPrefix(name, "*."))
		if err != nil {
			return fmt.Errorf("the %s credential can't be injected for %q: name a host, or *.domain", bundle.Name, host)
		}
		site := inject.Site{Host: net.JoinHostPort(name, port), Plain: port == "80"}
		// On this machine nobody is listening in.
		if secret.Sites = append(secret.Sites, site); t.IsLoopback() {
			secret.Sites = append(secret.Sites, inject.Site{Host: site.Host, Plain: !site.Plain})
		}
		l.Name(host, site.Host)
	}
	l.Injector.Open(secret.Sites...)
	for _, pattern := range bundle.Env {
		if bundle.Dotenv {
			if l.Bound == nil {
				l.Bound = map[string]inject.Secret{}
			}
			l.Bound[pattern] = secret
		}
		for _, entry := range l.User.CallerEnv {
			name, value, _ := strings.Cut(entry, "=")
			if matched, _ := path.Match(pattern, name); matched && value != "" && lease.MayLend(name) {
				secret.Value = value
				l.Setenv(name, l.Hold(name, secret))
			}
		}
	}
	return nil
}
