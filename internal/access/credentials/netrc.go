package credentials

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/registries"
)

// lendNetrc gives pip and go the logins of the hosts that the command may reach, and no others.
func (l *lender) lendNetrc() error {
	text := l.user.ReadFile(l.user.FirstPath("$NETRC", "~/.netrc"))
	var entries []string
	for _, host := range l.Named {
		target, err := egress.ParseTarget(host)
		if login := registries.NetrcLogin(text, target.Host); err == nil && login["password"] != "" && l.Lease.Hosts.Match(target) {
			l.Mask("netrc password", login["password"])
			entries = append(entries, fmt.Sprintf("machine %s login %s password %s\n", target.Host, login["username"], login["password"]))
		}
	}
	if len(entries) == 0 {
		return nil
	}
	file, err := l.WriteFile("netrc", strings.Join(slices.Compact(entries), ""))
	l.Setenv("NETRC", file)
	return err
}
