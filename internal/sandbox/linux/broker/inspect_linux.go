package broker

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// inspectCalls let lsof, fuser and ss find the job behind a port. Each command
// has a Landlock domain of its own, which closes another's /proc/PID/fd along
// with its memory and environment. The broker opens up the sockets' numbers alone.
func inspectCalls() map[uint32]handler {
	calls := map[uint32]handler{
		unix.SYS_READLINKAT: inspectLink(1),
		unix.SYS_NEWFSTATAT: inspectStat(1, 3),
		unix.SYS_STATX:      inspectStatx,
	}
	maps.Copy(calls, legacyInspectCalls())
	return calls
}

// jobSocket opens the socket that argument n names as /proc/PID/fd/N, if the
// process is a command's.
func (b *Broker) jobSocket(c *call, n int) (int, bool) {
	path, _ := c.text(n)
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) != 4 || parts[0] != "proc" || parts[2] != "fd" || path[0] != '/' {
		return -1, false
	}
	if pid, err := strconv.Atoi(parts[1]); err != nil || !b.isCommand(pid) {
		return -1, false
	}
	if link, _ := os.Readlink(path); !strings.HasPrefix(link, "socket:") {
		return -1, false
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	return fd, err == nil
}

func inspectLink(path int) handler {
	return func(b *Broker, c *call) (int, error) {
		fd, ok := b.jobSocket(c, path)
		if !ok {
			return 0, errProceed
		}
		defer unix.Close(fd)
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || c.int(path+2) <= 0 {
			return 0, errProceed
		}
		link := "socket:[" + strconv.FormatUint(stat.Ino, 10) + "]"
		link = link[:min(len(link), c.int(path+2))]
		return len(link), c.store(path+1, []byte(link))
	}
}

func inspectStat(path, flags int) handler {
	return func(b *Broker, c *call) (int, error) {
		if flags != none && c.int(flags)&unix.AT_SYMLINK_NOFOLLOW != 0 {
			return 0, errProceed
		}
		return describe(b, c, path, path+1, unix.Fstat)
	}
}

func inspectStatx(b *Broker, c *call) (int, error) {
	if c.int(2)&unix.AT_SYMLINK_NOFOLLOW != 0 {
		return 0, errProceed
	}
	return describe(b, c, 1, 4, func(fd int, stat *unix.Statx_t) error {
		return unix.Statx(fd, "", unix.AT_EMPTY_PATH, c.int(3), stat)
	})
}

func describe[T any](b *Broker, c *call, path, result int, stat func(int, *T) error) (int, error) {
	fd, ok := b.jobSocket(c, path)
	if !ok {
		return 0, errProceed
	}
	defer unix.Close(fd)
	var description T
	if err := stat(fd, &description); err != nil {
		return 0, err
	}
	return 0, c.store(result, unsafe.Slice((*byte)(unsafe.Pointer(&description)), unsafe.Sizeof(description)))
}
