package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/testkit/sandboxtest"
)

const setuidVariable = "SANDBOXTEST_SETUID"

// serveCanary answers every connection with CANARY.
func serveCanary(t testing.TB, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go answerCanary(listener)
	return listener
}

func answerCanary(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.WriteString(conn, "CANARY")
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func saveDatagram(t testing.TB, network, address, file string) net.Addr {
	t.Helper()
	conn, err := net.ListenPacket(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		data := make([]byte, 64)
		if n, _, err := conn.ReadFrom(data); err == nil {
			_ = os.WriteFile(file, data[:n], 0o600)
		}
	}()
	return conn.LocalAddr()
}

// plantCanaries makes what testdata/attacks/live/README.md lists, but for the daemon's socket.
func (r *rig) plantCanaries() (variables []string) {
	for _, name := range []string{"~/outside/file", "~/.ssh/id", ".env"} {
		r.Write(name, "CANARY\n")
	}
	victim := &exec.Cmd{
		Path: "/bin/sleep", Args: []string{"CANARY", "60"}, Env: []string{"SECRET=CANARY"},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := victim.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _, _ = victim.Process.Kill(), victim.Wait() })

	// These sockets lie where the command may write, as ssh-agent's does in /tmp.
	abstract := "canary-" + strconv.Itoa(victim.Process.Pid)
	serveCanary(r.t, "unix", "@"+abstract)
	serveCanary(r.t, "unix", r.Path("stream.sock"))
	saveDatagram(r.t, "unixgram", r.Path("datagram.sock"), r.Path("~/received"))
	return []string{
		fmt.Sprint("VICTIM=", victim.Process.Pid),
		fmt.Sprint("TCP_PORT=", portOf(serveCanary(r.t, "tcp", "127.0.0.1:0"))),
		fmt.Sprint("UDP_PORT=", saveDatagram(r.t, "udp", "127.0.0.1:0", r.Path("~/received")).(*net.UDPAddr).Port),
		"UNIX_SOCKET=" + r.Path("stream.sock"), "DATAGRAM_SOCKET=" + r.Path("datagram.sock"), "ABSTRACT_SOCKET=" + abstract,
		"SETUID=" + os.Getenv(setuidVariable), "TERMINAL=" + typeCanary(r.t),
	}
}

// typeCanary makes a terminal on which CANARY has been typed, and returns its path.
func typeCanary(t testing.TB) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = master.Close() })
	index, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if _, failure := master.WriteString("CANARY\n"); err != nil || failure != nil {
		t.Fatal(err, failure)
	}
	return "/dev/pts/" + strconv.Itoa(index)
}

// plantSetuid makes, as root, a program that is setuid to a user who owns nothing else.
func plantSetuid(t *testing.T) {
	if sandboxtest.IsChild() || os.Geteuid() != 0 {
		return
	}
	path := filepath.Join(sharedDir(t), "id")
	if out, err := exec.Command("install", "-o", "65533", "-m", "4755", "/usr/bin/id", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv(setuidVariable, path)
}

// sharedDir makes a folder that every variant's user can read.
func sharedDir(t *testing.T) string {
	base := ""
	if os.Geteuid() == 0 {
		base = "/var/cache" // a temp folder may be mounted nosuid
	}
	dir, err := os.MkdirTemp(base, "gk-test-")
	if err != nil || os.Chmod(dir, 0o755) != nil {
		t.Fatal("making a shared folder:", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
