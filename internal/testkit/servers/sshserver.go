package servers

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// hasLoginShell reports whether sshd would let the account run a command.
func hasLoginShell(account *user.User) bool {
	accounts, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(accounts)) {
		if strings.HasPrefix(line, account.Username+":") {
			return !strings.HasSuffix(line, "nologin\n") && !strings.HasSuffix(line, "false\n")
		}
	}
	return true
}

// serveSSH stands in for sshd where the tests run as a user whom it would not serve. It runs one command,
// with the host key and the authorized key that lie in dir.
func serveSSH(conn net.Conn, dir string) {
	authorized, _ := os.ReadFile(filepath.Join(dir, "authorized"))
	private, _ := os.ReadFile(filepath.Join(dir, "host"))
	hostKey, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.HasPrefix(authorized, bytes.TrimSpace(ssh.MarshalAuthorizedKey(key))) {
			return nil, errors.New("not authorized")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for opening := range channels {
		channel, requests, err := opening.Accept()
		if err != nil {
			return
		}
		if opening.ChannelType() == "direct-tcpip" {
			go ssh.DiscardRequests(requests)
			go jumpToSelf(channel, conn.LocalAddr().String())
			continue
		}
		for request := range requests {
			var call struct{ Command string }
			isCall := request.Type == "exec" && ssh.Unmarshal(request.Payload, &call) == nil
			if request.Type == "subsystem" {
				call.Command, isCall = "PATH=/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh exec sftp-server", true
			}
			if _ = request.Reply(isCall, nil); isCall {
				runOnChannel(channel, call.Command, dir)
			}
		}
	}
}

// jumpToSelf serves a jump, which in these tests always leads back to the same server.
func jumpToSelf(channel ssh.Channel, address string) {
	defer channel.Close()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, channel)
		conn.Close()
	}()
	_, _ = io.Copy(channel, conn)
}

// isMappedRoot reports whether this is root only in a user namespace, where sshd has no user to drop to.
func isMappedRoot() bool {
	mapping, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && os.Getuid() == 0 && !strings.Contains(string(mapping), "4294967295")
}

func runOnChannel(channel ssh.Channel, command, home string) {
	defer channel.Close()
	cmd := exec.Command("sh", "-c", command)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, channel, channel.Stderr()
	in, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(in, channel)
		in.Close()
	}()
	_ = cmd.Run()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}
