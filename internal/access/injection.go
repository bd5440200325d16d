package access

import (
	"fmt"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/store/dotenv"
)

// detour brings the proxy between the command and those services of this machine that get a credential.
func (k *Kit) detour() error {
	for _, host := range k.lease.Injector.Hosts() {
		t, err := egress.ParseTarget(host)
		if err != nil || !t.IsLoopback() || k.Detours[t.Port] != 0 {
			continue
		}
		if k.Detours == nil {
			k.Detours = map[int]int{}
		}
		if k.Detours[t.Port], err = k.proxy.Detour(t); err != nil {
			return fmt.Errorf("preparing the credential for %s: %w", t, err)
		}
	}
	return nil
}

// Notes says which uses of a credential the proxy has refused so far.
func (k *Kit) Notes() []string { return k.lease.Injector.Notes() }

// Substitute returns the placeholder for a key of a dotenv file that the user has bound to a host.
func (k *Kit) Substitute(variable dotenv.Variable) (placeholder string, bound bool) {
	secret, bound := k.lease.Bound[variable.Name]
	if secret.Value = variable.Value; !bound || secret.Value == "" {
		return "", false
	}
	return k.lease.Hold(variable.Name, secret), true
}
