package beneath

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Open returns an O_PATH descriptor. It fails with ELOOP if the path has a link
// in it, unless that is its last component and flags has O_NOFOLLOW.
func Open(path string, flags int) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   uint64(unix.O_PATH | unix.O_CLOEXEC | flags),
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// Name returns a path that leads to an open file, wherever that has moved.
func Name(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// IsDir reports whether an open file is a folder.
func IsDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
