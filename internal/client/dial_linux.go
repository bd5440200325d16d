package client

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Dial connects to the daemon at socket, which must be this user's.
func Dial(socket string) (*Conn, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", socket, err)
	}
	pid, err := connect(fd, socket)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("connecting to %s: %w", socket, err)
	}
	conn := &Conn{PID: pid, input: timedReader{fd: fd}}
	conn.lines = bufio.NewReader(&conn.input)
	return conn, nil
}

func connect(fd int, socket string) (pid int, err error) {
	// This also bounds the wait in the backlog of a daemon that accepts nothing.
	limit := unix.NsecToTimeval(int64(patience))
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit); err != nil {
		return 0, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: socket})
	}
	if err != nil {
		return 0, err
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return 0, fmt.Errorf("it is served by user %d", peer.Uid)
	}
	return int(peer.Pid), nil
}

// withholdDescriptors keeps what we inherited from a daemon that we start. It
// would hold the caller's pipes and locks for as long as it lives.
func withholdDescriptors() {
	if unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) != nil {
		for fd := 3; fd < 1024; fd++ {
			unix.CloseOnExec(fd)
		}
	}
}
