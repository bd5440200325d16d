package credentials

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
	"github.com/gatekeeper/gatekeeper/internal/access/registries"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

const (
	passwordService = "git-credential"
	maxQuestionSize = 64 << 10
)

// lendGit makes gatekeeper git's only credential helper, and sets up ssh.
func (l *lender) lendGit(ctx context.Context) error {
	config, err := l.gitConfig()
	if err != nil {
		return err
	}
	helper := &passwordHelper{user: l.user, hosts: l.granted, mask: l.Mask}
	var proxy string
	for _, entry := range config.Entries() {
		if l.isUsersOwn(entry) || isStockHelper(entry) {
			helper.settings = append(helper.settings, lease.Setting{Key: entry.Key, Value: entry.Value})
		}
		if entry.Key == "http.proxy" && l.isUsersOwn(entry) {
			proxy = entry.Value
		} else if l.isProxyForGranted(entry) {
			l.Upstream = cmp.Or(l.Upstream, entry.Value)
		} else if strings.HasSuffix(entry.Key, ".sslcainfo") {
			l.Certificates(entry.Value)
		}
		// A proxy for one URL or remote outranks http.proxy, and would be sent the password.
		if strings.HasSuffix(entry.Key, ".proxy") && (strings.HasPrefix(entry.Key, "http.") || strings.HasPrefix(entry.Key, "remote.")) {
			l.GitProxies = append(l.GitProxies, entry.Key)
		}
	}
	l.Upstream = cmp.Or(l.Upstream, proxy)
	l.Serve(passwordService, helper.serve)
	l.GitConfig = append(l.GitConfig,
		lease.Setting{Key: "credential.helper"}, // an empty value clears the list
		lease.Setting{Key: "credential.helper", Value: "!" + shellword.JoinForAnyShell(l.Program, passwordCommand)})
	if slices.Contains(l.lent, "ssh") {
		return nil
	}
	_, err = l.lendSSH(ctx, slices.DeleteFunc(slices.Clone(l.granted), l.isWebHost))
	return err
}

// isProxyForGranted reports whether entry is the user's http.URL.proxy for a host that the line reaches.
func (l *lender) isProxyForGranted(entry gitrepo.Entry) bool {
	address, inSection := strings.CutPrefix(entry.Key, "http.")
	address, isProxy := strings.CutSuffix(address, ".proxy")
	if !inSection || !isProxy || !l.isUsersOwn(entry) {
		return false
	}
	target, err := egress.ParseTarget(registries.HostOf(address))
	return err == nil && l.granted.Match(target)
}

func (l *lender) gitConfig() (config *gitrepo.Config, err error) {
	if l.config == nil {
		l.config, err = gitrepo.Find(l.Request.Dir).Config(l.Env)
	}
	return l.config, err
}

// isUsersOwn reports whether a setting may steer a program outside the sandbox.
func (l *lender) isUsersOwn(entry gitrepo.Entry) bool {
	return (entry.Scope == gitrepo.Global || entry.Scope == gitrepo.System) && !strings.HasPrefix(entry.Key, "include") &&
		l.user.Owns(entry.File) && !l.user.Mentions(entry.Value)
}

// isStockHelper lets a repository choose among the helpers that come with git, with no arguments.
func isStockHelper(entry gitrepo.Entry) bool {
	return strings.HasPrefix(entry.Key, "credential.") && strings.HasSuffix(entry.Key, ".helper") &&
		slices.Contains([]string{"", "store", "cache", "libsecret", "osxkeychain", "manager"}, entry.Value)
}

func isRemoteURL(entry gitrepo.Entry) bool {
	return strings.HasPrefix(entry.Key, "remote.") && strings.HasSuffix(entry.Key, "url")
}

// isWebHost reports whether git will speak HTTP to a granted host, and so needs no ssh key for it.
func (l *lender) isWebHost(host string) bool {
	return strings.HasSuffix(host, ":443") || strings.HasSuffix(host, ":80") || slices.ContainsFunc(l.config.Entries(), func(e gitrepo.Entry) bool {
		return isRemoteURL(e) && strings.HasPrefix(e.Value, "http") && strings.Contains(host, ":") && strings.Contains(e.Value, host+"/")
	})
}

// A passwordHelper answers git's credential protocol by asking the user's own helpers.
type passwordHelper struct {
	user     *outside.User
	hosts    egress.Hosts
	settings []lease.Setting
	mask     func(name, value string)

	mutex sync.Mutex
	// given maps a host to the answer that was last given for it.
	given map[string]string
}

func (h *passwordHelper) serve(ctx context.Context, conn io.ReadWriter) {
	fields := readFields(io.LimitReader(conn, maxQuestionSize))
	target, err := egress.ParseTarget(fields["host"])
	port, isWeb := map[string]int{"http": 80, "https": 443}[fields["protocol"]]
	target.Port = cmp.Or(target.Port, port)
	if err != nil || !isWeb || !h.hosts.Names(target) {
		return
	}
	// A password only travels in the clear to a host that was granted with that very port.
	if fields["protocol"] == "http" && !slices.Contains(h.hosts, target.String()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, unlockTimeout)
	defer cancel()
	h.mutex.Lock()
	defer h.mutex.Unlock()

	// Only what the helpers gave can be stored or erased: a command can't plant a login.
	switch given := h.given[target.String()]; fields["action"] {
	case "get":
		h.fill(ctx, conn, target, fields)
	case "store", "erase":
		if given != "" && readFields(strings.NewReader(given))["password"] == fields["password"] {
			delete(h.given, target.String())
			_, _ = h.git(ctx, map[string]string{"store": "approve", "erase": "reject"}[fields["action"]], given)
		}
	}
}

func (h *passwordHelper) fill(ctx context.Context, out io.Writer, target egress.Target, asked map[string]string) {
	// Git reads ~/.netrc before it asks a helper.
	login := netrcLogin(h.user.ReadFile(h.user.Path("~/.netrc")), target.Host)
	if login["password"] == "" || asked["username"] != "" && asked["username"] != login["username"] {
		answer, err := h.git(ctx, "fill", writeFields(asked, "protocol", "host", "path", "username", "wwwauth[]"))
		if err != nil {
			return // git says that it has no login
		}
		if h.given == nil {
			h.given = map[string]string{}
		}
		h.given[target.String()] = answer
		login = readFields(strings.NewReader(answer))
	}
	_, secrets := envscrub.Scrub([]string{"PASSWORD=" + login["password"]}, nil)
	h.mask("git password", cmp.Or(secrets["PASSWORD"], login["username"]+":"+login["password"]))
	if len(login["username"]) >= 32 && !strings.Contains(login["username"], "@") { // a token in the user's place
		h.mask("git token", login["username"])
	}
	_, _ = io.WriteString(out, writeFields(login, "username", "password", "password_expiry_utc"))
}

// git runs `git credential` with the user's settings and none of the repository's.
// They are passed one by one so that those under includeIf apply.
func (h *passwordHelper) git(ctx context.Context, action, input string) (string, error) {
	cmd := h.user.Command(ctx, "git", "credential", action)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	// Git in the sandbox has already left the path out where it should.
	cmd.Env = append(cmd.Env, lease.GitVariables(nil, append(slices.Clone(h.settings), lease.Setting{Key: "credential.useHttpPath", Value: "true"})...)...)
	cmd.Stdin = strings.NewReader(input)
	return outside.Output(cmd)
}

// readFields reads key=value lines up to a blank one. It drops a value with a
// control character, which some helpers take for the start of another field.
func readFields(in io.Reader) map[string]string {
	fields := map[string]string{}
	for lines := bufio.NewScanner(in); lines.Scan() && lines.Text() != ""; {
		if key, value, ok := strings.Cut(lines.Text(), "="); ok && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			fields[key] = value
		}
	}
	return fields
}

func writeFields(fields map[string]string, keys ...string) string {
	var text strings.Builder
	for _, key := range keys {
		if value, ok := fields[key]; ok {
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		}
	}
	return text.String()
}
