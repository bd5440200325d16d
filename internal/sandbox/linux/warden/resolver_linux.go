package warden

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

// openResolver binds a DNS socket on the workspace's loopback, and has the command
// find it in resolv.conf. That file can name no port, so each warden takes an address
// of its own. It returns -1 where that can't be done.
func openResolver(l *wire.Launch) int {
	settings, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return -1
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1
	}
	pid := os.Getpid()
	address := [4]byte{127, 128 + byte(pid>>16), byte(pid >> 8), byte(pid)}
	// The last command's socket may not be closed yet.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if unix.Bind(fd, &unix.SockaddrInet4{Port: 53, Addr: address}) != nil {
		wire.CloseAll(fd)
		return -1
	}
	l.Overlay = append(l.Overlay, settings, fmt.Sprintf("nameserver %d.%d.%d.%d\n", address[0], address[1], address[2], address[3]))
	return fd
}
