package credentials

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
)

// An sshLease is the configuration that ssh gets in place of ~/.ssh. It holds the
// settings of the granted hosts, public keys, and an agent that signs for them.
type sshLease struct {
	*lender
	options []string
	config  strings.Builder
	agent   agentRelay
	files   int
}

// lendSSH sets git's ssh up for hosts, and returns its configuration file. That
// is "" where there is nothing to set up.
func (l *lender) lendSSH(ctx context.Context, hosts []string) (string, error) {
	program := l.user.Find("ssh")
	if program == "" || len(hosts) == 0 {
		return "", nil
	}
	dir, err := l.Lease.Dir()
	if err != nil {
		return "", err
	}
	s := &sshLease{lender: l, options: l.sshOptions(), agent: agentRelay{user: l.user, privateSocket: filepath.Join(filepath.Dir(dir), "a")}}
	// ssh takes the first value that it finds, so a pattern's settings go last.
	var patterns bool
	for _, host := range hosts {
		if target, err := egress.ParseTarget(host); err != nil {
			patterns = true
		} else if err := s.addHost(ctx, target); err != nil {
			return "", err
		}
	}
	s.set("Host", "*")
	if patterns {
		settings, err := s.askSSH(ctx, s.options, egress.Target{Host: "any" + egress.ServiceDomain})
		if err == nil {
			err = s.addIdentity(ctx, settings)
		}
		if err != nil {
			return "", err
		}
	}
	socket := filepath.Join(dir, "a")
	s.setPath("IdentityAgent", socket)
	s.setPath("IdentityFile", filepath.Join(dir, "no-default-keys"))
	s.set("ProxyCommand", s.tunnelTo("%h %p"))
	s.set("CheckHostIP", "no")
	s.set("UpdateHostKeys", "no")

	file, err := l.WriteFile("ssh/config", s.config.String())
	if err != nil {
		return "", err
	}
	l.Setenv("GIT_SSH_COMMAND", shellword.JoinForAnyShell(program, "-F", file))
	l.Setenv("GIT_SSH_VARIANT", "ssh")
	l.Sockets = append(l.Sockets, socket)
	stop, err := s.agent.start(socket)
	if err == nil {
		l.OnReturn(stop)
	}
	return file, err
}

// lendSSHPrograms also has ssh, scp and sftp use that configuration, and so rsync.
func (l *lender) lendSSHPrograms(ctx context.Context) error {
	config, err := l.lendSSH(ctx, l.granted)
	if config == "" {
		return err
	}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		if program := l.user.Find(name); program != "" && err == nil {
			_, err = l.WriteFile("ssh/bin/"+name, script(program, "-F", config))
		}
	}
	l.Setenv("PATH", filepath.Join(filepath.Dir(config), "bin")+":"+l.Getenv("PATH"))
	return err
}

func (s *sshLease) addHost(ctx context.Context, target egress.Target) error {
	alias := s.spelling(target.Host)
	settings, err := s.askSSH(ctx, s.options, egress.Target{Host: alias, Port: target.Port})
	if err != nil {
		return fmt.Errorf("reading your ssh settings for %s: %w", alias, err)
	}
	s.set("Host", alias)
	if target.Port == 0 || target.Port == 22 {
		s.set("Port", settings.get("port"))
	}
	for _, key := range []string{"hostname", "user", "hostkeyalias", "requesttty"} {
		s.set(key, settings.get(key))
	}
	real := net.JoinHostPort(settings.get("hostname"), settings.get("port"))
	if target.Port == 0 && slices.Contains(s.lent, "ssh") {
		// The line may choose another port with -p.
		s.Name(settings.get("hostname"))
		s.Direct = append(s.Direct, settings.get("hostname"))
	}
	if command := s.ownWayTo(settings); command != nil {
		name := fmt.Sprint("ssh-", len(s.Services))
		s.Serve(name, runAsTunnel(s.user, command))
		s.set("ProxyCommand", s.tunnelTo(name+egress.ServiceDomain+" 1"))
	} else if real != target.String() || target.Port == 22 {
		s.Name(real)
	}
	// ssh takes no notice of HTTPS_PROXY.
	s.Direct = append(s.Direct, real)
	return s.addIdentity(ctx, settings)
}

// ownWayTo returns the user's ProxyCommand or ProxyJump for a host as a command, or nil.
func (s *sshLease) ownWayTo(settings sshSettings) []string {
	if command := settings.get("proxycommand"); command != "" && !s.user.Mentions(command) {
		return []string{"sh", "-c", "exec " + s.expandTokens(settings, command)}
	}
	jumps := settings.get("proxyjump")
	if jumps == "" {
		return nil
	}
	command := []string{"ssh", "-W", net.JoinHostPort(settings.get("hostname"), settings.get("port"))}
	if file := slices.Index(s.options, "-F"); file >= 0 && file+1 < len(s.options) {
		command = append(command, s.options[file:file+2]...)
	}
	last := strings.LastIndexByte(jumps, ',')
	if last >= 0 {
		command = append(command, "-J", jumps[:last])
	}
	// ssh -G puts an IPv4 address in brackets, which it doesn't read back.
	jump := jumps[last+1:]
	if strings.Contains(jump, ".") {
		jump = strings.NewReplacer("[", "", "]", "").Replace(jump)
	}
	return append(command, "ssh://"+jump)
}

func runAsTunnel(user *outside.User, command []string) egress.Service {
	return func(ctx context.Context, conn io.ReadWriter) {
		cmd := user.Command(ctx, command[0], command[1:]...)
		cmd.Stdout = conn
		// Wait would not return while a copy from conn is blocked.
		if in, err := cmd.StdinPipe(); err == nil && cmd.Start() == nil {
			go func() {
				_, _ = io.Copy(in, conn)
				in.Close()
			}()
			_ = cmd.Wait()
		}
	}
}

// addIdentity passes on how the two ends prove who they are.
func (s *sshLease) addIdentity(ctx context.Context, settings sshSettings) error {
	for _, key := range []string{"stricthostkeychecking", "identitiesonly", "preferredauthentications", "batchmode", "loglevel",
		"pubkeyacceptedalgorithms", "kexalgorithms", "ciphers", "macs", "serveraliveinterval", "connecttimeout"} {
		s.set(key, settings.get(key))
	}
	// Naming the usual list would stop ssh from preferring the kind of key that it knows.
	if algorithms := settings.get("hostkeyalgorithms"); slices.Contains(strings.Split(algorithms, ","), "ssh-rsa") {
		s.set("HostKeyAlgorithms", "+ssh-rsa")
	}
	var known strings.Builder
	for name := range strings.FieldsSeq(strings.ReplaceAll(settings.get("userknownhostsfile"), s.user.Home+"/", "~/")) {
		known.WriteString(s.user.ReadFile(s.sshPath(settings, name)) + "\n")
	}
	if err := s.setCopy("UserKnownHostsFile", known.String()); err != nil {
		return err
	}
	s.agent.addUpstream(s.agentSocket(settings))
	certificates := settings["certificatefile"]
	for _, name := range settings["identityfile"] {
		key := s.sshPath(settings, name)
		if err := s.addKey(ctx, key); err != nil {
			return err
		}
		certificates = append(certificates, key+"-cert.pub")
	}
	for _, name := range certificates {
		if text := s.user.ReadFile(s.sshPath(settings, name)); isPublicKey(text) {
			if err := s.setCopy("CertificateFile", text); err != nil {
				return err
			}
		}
	}
	return nil
}

// addKey names a key by its public half, and leaves the private half to the agent.
func (s *sshLease) addKey(ctx context.Context, key string) error {
	public := s.user.ReadFile(key)
	if strings.Contains(public, "PRIVATE KEY") {
		s.agent.addKey(key)
		if public = s.user.ReadFile(key + ".pub"); public == "" {
			public, _ = outside.Output(s.user.Command(ctx, "ssh-keygen", "-y", "-P", "", "-f", key))
		}
	} else if public == "" {
		public = s.user.ReadFile(key + ".pub")
	}
	if !isPublicKey(public) {
		return nil
	}
	return s.setCopy("IdentityFile", public)
}

func (s *sshLease) tunnelTo(hostAndPort string) string {
	return strings.ReplaceAll(shellword.JoinForAnyShell(s.Program), "%", "%%") + " " + tunnelCommand + " " + hostAndPort
}

func (s *sshLease) set(key, value string) {
	if value != "" {
		fmt.Fprintln(&s.config, key, value)
	}
}

func (s *sshLease) setPath(key, path string) { s.set(key, `"`+strings.ReplaceAll(path, "%", "%%")+`"`) }

func (s *sshLease) setCopy(key, content string) error {
	s.files++
	file, err := s.WriteFile(fmt.Sprintf("ssh/%d.pub", s.files), content)
	s.setPath(key, file)
	return err
}
