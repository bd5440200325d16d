package warden

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

// openTerminal makes the warden the terminal's session leader. Were bash that,
// its exit would hang up on the jobs.
func openTerminal(l *wire.Launch) (master, slave int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if master, err = unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0); err != nil {
		return -1, -1, err
	}
	if err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, -1, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return -1, -1, errno
	}
	modes, err := unix.IoctlGetTermios(int(peer), unix.TCGETS)
	if err != nil {
		return -1, -1, err
	}
	modes.Cc[unix.VSUSP] = 0 // there is no shell above that could resume the command
	modes.Iflag |= unix.IUTF8
	return master, int(peer), errors.Join(
		unix.IoctlSetTermios(int(peer), unix.TCSETS, modes),
		unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(l.Rows), Col: uint16(l.Cols)}),
		unix.IoctlSetInt(int(peer), unix.TIOCSCTTY, 0),
	)
}
