package broker

import (
	"encoding/binary"
	"maps"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

const (
	none         = -1
	maxXattrSize = 64 << 10
)

// A subject says which arguments of a call name its file.
type subject struct {
	dir, path, flags int
	noFollow         bool
}

func byPath() subject       { return subject{dir: none, path: 0, flags: none} }
func byLink() subject       { return subject{dir: none, path: 0, flags: none, noFollow: true} }
func byDescriptor() subject { return subject{dir: 0, path: none, flags: none} }
func at(flags int) subject  { return subject{dir: 0, path: 1, flags: flags} }

// A change acts on a file, with the call's arguments from next on.
type change func(c *call, file, next int) error

// metadataCalls are the writes that Landlock doesn't see. Where there is a
// mount namespace, a read-only root stops them instead.
func metadataCalls() map[uint32]handler {
	calls := map[uint32]handler{
		unix.SYS_FCHMOD: byDescriptor().do(chmod), unix.SYS_FCHMODAT: at(none).do(chmod), unix.SYS_FCHMODAT2: at(3).do(chmod),
		unix.SYS_FCHOWN: byDescriptor().do(chown), unix.SYS_FCHOWNAT: at(4).do(chown),
		unix.SYS_UTIMENSAT: at(3).do(setTimes(1)),
		unix.SYS_SETXATTR:  byPath().do(setXattr), unix.SYS_REMOVEXATTR: byPath().do(removeXattr),
		unix.SYS_LSETXATTR: byLink().do(setXattr), unix.SYS_LREMOVEXATTR: byLink().do(removeXattr),
		unix.SYS_FSETXATTR: byDescriptor().do(setXattr), unix.SYS_FREMOVEXATTR: byDescriptor().do(removeXattr),
	}
	maps.Copy(calls, legacyMetadataCalls())
	return calls
}

func (s subject) do(act change) handler {
	return func(b *Broker, c *call) (int, error) {
		file, err := s.open(c)
		if err != nil {
			return 0, err
		}
		defer unix.Close(file)
		path, err := os.Readlink(beneath.Name(file))
		if err != nil {
			return 0, err
		}
		if b.files.isReplaced(path) { // which the command's own mounts may have as read-only
			own, err := beneath.Open(path, unix.O_NOFOLLOW)
			if err != nil {
				return 0, err
			}
			defer unix.Close(own)
			return 0, act(c, own, max(s.dir, s.path)+1)
		}
		if !b.mayChange(c, path) {
			return 0, b.refuse(path)
		}
		return 0, act(c, file, max(s.dir, s.path)+1)
	}
}

func (b *Broker) mayChange(c *call, path string) bool {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/memfd:") {
		return true // a pipe, a socket or memory
	}
	return b.files.isWritable(path) && (!b.files.isProtected(path) || b.files.isCheckout(c, path))
}

func (s subject) open(c *call) (int, error) {
	dir, flags := unix.AT_FDCWD, 0
	if s.dir != none {
		dir = c.int(s.dir)
	}
	if s.flags != none {
		flags = c.int(s.flags)
	}
	if s.path == none || c.args[s.path] == 0 && dir != unix.AT_FDCWD { // futimens passes no path
		if dir < 0 {
			return -1, unix.EBADF
		}
		return c.open(dir, "", true)
	}
	path, err := c.text(s.path)
	if err != nil {
		return -1, err
	}
	if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return -1, unix.ENOENT
	}
	return c.open(dir, path, !s.noFollow && flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

func chmod(c *call, file, next int) error {
	return unix.Chmod(beneath.Name(file), uint32(c.args[next]))
}

func chown(c *call, file, next int) error {
	return unix.Fchownat(file, "", c.int(next), c.int(next+1), unix.AT_EMPTY_PATH)
}

// setTimes reads two times whose fractions count unit nanoseconds. They have
// none if unit is zero.
func setTimes(unit int64) change {
	return func(c *call, file, next int) error {
		if c.args[next] == 0 {
			return unix.UtimesNanoAt(file, "", nil, unix.AT_EMPTY_PATH)
		}
		size := 16
		if unit == 0 {
			size = 8
		}
		data, err := c.bytes(next, 2*size)
		if err != nil {
			return err
		}
		times := make([]unix.Timespec, 2)
		for i := range times {
			times[i].Sec = int64(binary.NativeEndian.Uint64(data[i*size:]))
			times[i].Nsec = int64(binary.NativeEndian.Uint64(data[(i+1)*size-8:])) * unit
		}
		return unix.UtimesNanoAt(file, "", times, unix.AT_EMPTY_PATH)
	}
}

func setXattr(c *call, file, next int) error {
	name, err := xattrName(c, next)
	if err != nil {
		return err
	}
	if c.args[next+2] > maxXattrSize {
		return unix.E2BIG
	}
	value, err := c.bytes(next+1, c.int(next+2))
	if err != nil {
		return err
	}
	return unix.Setxattr(beneath.Name(file), name, value, c.int(next+3))
}

func removeXattr(c *call, file, next int) error {
	name, err := xattrName(c, next)
	if err != nil {
		return err
	}
	return unix.Removexattr(beneath.Name(file), name)
}

// xattrName refuses the names that only root's broker, and not its command, could set.
func xattrName(c *call, n int) (string, error) {
	name, err := c.text(n)
	if err == nil && !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.") {
		err = unix.EOPNOTSUPP
	}
	return name, err
}
