package warden

import (
	"os"

	"golang.org/x/sys/unix"
)

// rootKeeps lets root work on files of any owner, as it must in a container with
// a mounted project, and unpack archives. Landlock and read-only mounts bind it all the same.
const rootKeeps = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_NET_BIND_SERVICE

// capabilities returns the calling thread's first 32 effective capabilities.
func capabilities() uint32 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets[0].Effective
}

// dropPrivileges acts on the calling thread. With no_new_privs no exec brings a
// capability back, not even root's.
func dropPrivileges() error {
	var sets [2]unix.CapUserData
	if os.Geteuid() == 0 {
		kept := capabilities() & rootKeeps
		sets[0] = unix.CapUserData{Effective: kept, Permitted: kept}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
