package servers

import (
	"fmt"
	"net"
	"net/http/cgi"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// A Remote is a bare clone of a bed's workspace, on a server.
type Remote struct {
	URL string
	// Host is the server's address and port, and Dir the repository's folder.
	Host, Dir string
}

func bareClone(t testing.TB, bed *testbed.Bed) string {
	root, err := os.MkdirTemp(bed.Home, "server")
	must(t, err)
	dir := filepath.Join(root, "app.git")
	bed.Shell(fmt.Sprintf("git clone -q --bare . %[1]q && git -C %[1]q config http.receivepack true", dir))
	return dir
}

// GitOverHTTP starts a remote that wants the password.
func GitOverHTTP(t testing.TB, bed *testbed.Bed, password string) Remote {
	t.Helper()
	git, err := exec.LookPath("git")
	must(t, err)
	dir := bareClone(t, bed)
	url := serve(t, password, &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1"},
	})
	return Remote{URL: url + "/app.git", Host: strings.TrimPrefix(url, "http://"), Dir: dir}
}

// GitOverSSH starts a real sshd that lets in the holder of a new key at keyFile,
// and adds it to the bed's known hosts.
func GitOverSSH(t testing.TB, bed *testbed.Bed, keyFile string) Remote {
	t.Helper()
	testbed.NeedPrograms(t, "ssh", "ssh-keygen", "ssh-agent", sshd)
	if _, err := os.Stat("/run/sshd"); err != nil && os.Getuid() == 0 && !isMappedRoot() {
		testbed.Lacks(t, "the folder /run/sshd")
	}
	account, err := user.Current()
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dir := bareClone(t, bed)
	root := filepath.Dir(dir)
	bed.Shell(fmt.Sprintf(`mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f %[2]q; cd %[1]q; cp %[2]q.pub authorized
		ssh-keygen -q -t ed25519 -N '' -f host; echo "[127.0.0.1]:%[3]d $(cat host.pub)" >> ~/.ssh/known_hosts`,
		root, keyFile, listener.Addr().(*net.TCPAddr).Port))
	config := filepath.Join(root, "config")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `HostKey %[1]s/host
AuthorizedKeysFile %[1]s/authorized
SetEnv HOME=%[1]s
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
KexAlgorithms curve25519-sha256
Subsystem sftp internal-sftp
`, root), 0o600))

	var sessions sync.WaitGroup
	sessions.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			sessions.Go(func() {
				defer conn.Close()
				if !hasLoginShell(account) || isMappedRoot() {
					serveSSH(conn, root)
					return
				}
				socket, err := conn.(*net.TCPConn).File()
				if err != nil {
					return
				}
				defer socket.Close()
				session := exec.CommandContext(t.Context(), sshd, "-i", "-e", "-f", config)
				session.Stdin, session.Stdout = socket, socket
				_ = session.Run()
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		sessions.Wait()
	})
	host := listener.Addr().String()
	return Remote{URL: "ssh://" + account.Username + "@" + host + dir, Host: host, Dir: dir}
}

const sshd = "/usr/sbin/sshd"

// SSHAgent starts an agent that holds the key, and names it in the bed's environment.
func SSHAgent(t testing.TB, bed *testbed.Bed, keyFile string) {
	t.Helper()
	socket := bed.Path("~/agent")
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	agent.Env = bed.Env
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	bed.Env = append(bed.Env, "SSH_AUTH_SOCK="+socket)
	bed.Shell(fmt.Sprintf("for _ in {1..500}; do ssh-add -q %q 2>/dev/null && exit; sleep 0.02; done; false", keyFile))
}
