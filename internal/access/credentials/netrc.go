package credentials

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
)

// netrcLogin returns the username and password that a .netrc file gives for host.
// Its default entry is passed over: that one is for any host at all.
func netrcLogin(text, host string) map[string]string {
	var words []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	login := map[string]string{}
	for matching := false; len(words) >= 2; {
		key, value := words[0], strings.Trim(words[1], `"`)
		switch {
		case matching && (key == "machine" || key == "default" || key == "macdef"):
			return login
		case key == "machine":
			matching = strings.EqualFold(value, host)
		case matching && key == "login":
			login["username"] = value
		case matching && key == "password":
			login["password"] = value
		case key != "login" && key != "password" && key != "account":
			words = words[1:]
			continue
		}
		words = words[2:]
	}
	return login
}

// lendNetrc gives pip and go the logins of the hosts that the command may reach, and no others.
func (l *lender) lendNetrc() error {
	text := l.user.ReadFile(l.user.FirstPath("$NETRC", "~/.netrc"))
	var entries []string
	for _, host := range l.Named {
		target, err := egress.ParseTarget(host)
		if login := netrcLogin(text, target.Host); err == nil && login["password"] != "" && l.Lease.Hosts.Match(target) {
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
