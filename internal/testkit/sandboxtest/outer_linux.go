package sandboxtest

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Outer is a seccomp filter of the test's own, which imitates a stricter machine.
type Outer int

// The filters.
const (
	// NoNamespaces refuses to make any, as stock Ubuntu 24.04 in effect does.
	NoNamespaces Outer = iota + 1
	// Container also refuses pidfd_getfd, as Docker's default profile does.
	Container
	// NoUnixSockets refuses to make one, as Claude Code's sandbox does.
	NoUnixSockets
	// NoNetwork refuses most socket calls, as Codex's sandbox does.
	NoNetwork
	// ListenerTaken holds the process tree's one seccomp listener.
	ListenerTaken
)

func (o Outer) install() error {
	const (
		load         = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual      = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifSet        = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer       = unix.BPF_RET | unix.BPF_K
		firstArg     = 16
		namespaces   = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET
		notPermitted = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	)
	var code []unix.SockFilter
	refuse := func(errno unix.Errno, calls ...uint32) {
		for _, call := range calls {
			code = append(code, unix.SockFilter{Code: load}, unix.SockFilter{Code: ifEqual, K: call, Jf: 1},
				unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
		}
	}
	refuseIf := func(call uint32, test unix.SockFilter) {
		code = append(code, unix.SockFilter{Code: load}, unix.SockFilter{Code: ifEqual, K: call, Jf: 3},
			unix.SockFilter{Code: load, K: firstArg}, test, unix.SockFilter{Code: answer, K: notPermitted})
	}
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	switch o {
	case Container:
		refuse(unix.EPERM, unix.SYS_PIDFD_GETFD, unix.SYS_UNSHARE)
		fallthrough
	case NoNamespaces:
		refuse(unix.ENOSYS, unix.SYS_CLONE3)
		refuseIf(unix.SYS_CLONE, unix.SockFilter{Code: ifSet, K: namespaces, Jf: 1})
		refuseIf(unix.SYS_UNSHARE, unix.SockFilter{Code: ifSet, K: namespaces, Jf: 1})
	case NoUnixSockets:
		refuseIf(unix.SYS_SOCKET, unix.SockFilter{Code: ifEqual, K: unix.AF_UNIX, Jf: 1})
	case NoNetwork:
		refuseIf(unix.SYS_SOCKET, unix.SockFilter{Code: ifEqual, K: unix.AF_UNIX, Jt: 1})
		refuse(unix.EPERM, unix.SYS_CONNECT, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_BIND, unix.SYS_LISTEN,
			unix.SYS_GETPEERNAME, unix.SYS_GETSOCKNAME, unix.SYS_SHUTDOWN, unix.SYS_SENDTO, unix.SYS_SENDMMSG, unix.SYS_RECVMMSG,
			unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)
	case ListenerTaken:
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	default:
		return nil
	}
	code = append(code, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("installing the test's own filter: %w", errno)
	}
	return nil
}
