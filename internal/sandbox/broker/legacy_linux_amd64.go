package broker

import "golang.org/x/sys/unix"

// x86-64 still has the calls that their *at forms replaced.

func legacyMetadataCalls() map[uint32]handler {
	return map[uint32]handler{
		unix.SYS_CHMOD: byPath().do(chmod), unix.SYS_CHOWN: byPath().do(chown), unix.SYS_LCHOWN: byLink().do(chown),
		unix.SYS_UTIME: byPath().do(setTimes(0)), unix.SYS_UTIMES: byPath().do(setTimes(1000)),
		unix.SYS_FUTIMESAT: at(none).do(setTimes(1000)),
	}
}

func legacyInspectCalls() map[uint32]handler {
	return map[uint32]handler{unix.SYS_READLINK: inspectLink(0), unix.SYS_STAT: inspectStat(0, none)}
}

// openCalls says which argument of each is the path.
func openCalls() map[uint32]int { return map[uint32]int{unix.SYS_OPENAT: 1, unix.SYS_OPEN: 0} }
