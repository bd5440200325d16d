package pathguard

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// plainPath reports whether the kernel meets no link on its way along path, in
// one lookup where walk needs one for each component.
func plainPath(path string) bool {
	if strings.Contains(path, "/..") {
		return false
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		unix.Close(fd)
		return true
	}
	// A sandbox's /dev and /proc may hold links that ours lack.
	return errors.Is(err, unix.ENOENT) && !strings.Contains(path, "/dev/") && !strings.Contains(path, "/proc/")
}
