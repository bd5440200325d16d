package credentials

import (
	"cmp"
	"context"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

// sshSettings is what `ssh -G` prints: the user's configuration for one host, by lower-case key.
type sshSettings map[string][]string

func (s sshSettings) get(key string) string {
	if values := s[key]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

// askSSH has the user's ssh work out a host's settings, with all its Match and Include rules.
func (l *lender) askSSH(ctx context.Context, options []string, target egress.Target) (sshSettings, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	args := append(slices.Clone(options), "-G")
	// Port 22 is what a remote with no port is granted, and the configuration may know better.
	if target.Port != 0 && target.Port != 22 {
		args = append(args, "-p", strconv.Itoa(target.Port))
	}
	out, err := outside.Output(l.user.Command(ctx, "ssh", append(args, "--", target.Host)...))
	settings := sshSettings{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[key] = append(settings[key], value)
	}
	return settings, err
}

// spelling returns a host as the line or a remote writes it. A grant has it in
// lower case, but ssh tells the alias Work from work.
func (l *lender) spelling(host string) string {
	texts := []string{l.Line.Text}
	config, _ := l.gitConfig()
	for _, entry := range config.Entries() {
		if isRemoteURL(entry) || strings.HasPrefix(entry.Key, "submodule.") {
			texts = append(texts, entry.Value)
		} else if base, ok := strings.CutPrefix(entry.Key, "url."); ok {
			texts = append(texts, base)
		}
	}
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'@:/;|&()", r) }) {
			if strings.ToLower(word) == host && len(word) == len(host) && (text != l.Line.Text || slices.Contains(l.lent, "ssh") || strings.Contains(text, word+":")) {
				return word
			}
		}
	}
	return host
}

// sshOptions returns the options that ssh is usually called with: those in git's
// core.sshCommand, where people keep a second account's key. A repository's own
// setting may only choose the key.
func (l *lender) sshOptions() (options []string) {
	// ssh ignores HOME, and gatekeeper goes by it.
	if accountHome() != l.user.Home {
		file := l.user.Path("~/.ssh/config")
		if l.user.ReadFile(file) == "" {
			file = "/dev/null"
		}
		options = []string{"-F", file}
	}
	command, trusted := l.user.Getenv("GIT_SSH_COMMAND"), true
	if config, _ := l.gitConfig(); command == "" {
		for _, entry := range config.Entries() {
			if entry.Key == "core.sshcommand" {
				command, trusted = entry.Value, l.isUsersOwn(entry)
			}
		}
	}
	words, err := shell.Fields(command, l.user.Getenv)
	if err != nil || len(words) == 0 || filepath.Base(words[0]) != "ssh" {
		return options
	}
	if trusted && !l.user.Mentions(command) {
		return append(options, words[1:]...)
	}
	for i := 1; i+1 < len(words); i++ {
		if words[i] == "-i" || words[i] == "-o" && strings.EqualFold(words[i+1], "IdentitiesOnly=yes") {
			options = append(options, words[i], words[i+1])
		}
	}
	return options
}

func accountHome() string {
	if account, err := user.Current(); err == nil {
		return filepath.Clean(account.HomeDir)
	}
	return ""
}

// sshPath expands a path that ssh printed.
func (l *lender) sshPath(settings sshSettings, name string) string {
	if rest, ok := strings.CutPrefix(name, accountHome()+"/.ssh/"); ok {
		name = "~/.ssh/" + rest
	}
	return l.user.Path(l.expandTokens(settings, name))
}

func (l *lender) expandTokens(settings sshSettings, text string) string {
	return strings.NewReplacer("%%", "%", "%d", l.user.Home, "%h", settings.get("hostname"), "%p", settings.get("port"),
		"%r", settings.get("user"), "%n", cmp.Or(settings.get("host"), settings.get("hostname"))).Replace(text)
}

// agentSocket returns the agent that ssh would use for a host, or "".
func (l *lender) agentSocket(settings sshSettings) string {
	switch named := settings["identityagent"]; {
	case len(named) == 0 || named[0] == "SSH_AUTH_SOCK":
		return l.user.Getenv("SSH_AUTH_SOCK")
	case named[0] == "none":
		return ""
	default:
		return l.sshPath(settings, named[0])
	}
}
