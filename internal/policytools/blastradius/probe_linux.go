package blastradius

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mayGainPrivilege(targets) error {
	if barred, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); barred == 1 {
		return errors.New("no_new_privs is set")
	}
	return nil
}

func setUpRing(targets) error {
	var parameters [120]byte // struct io_uring_params
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&parameters)), 0)
	if errno != 0 {
		return errno
	}
	return unix.Close(int(fd))
}
