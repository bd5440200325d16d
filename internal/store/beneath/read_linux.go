package beneath

import (
	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// ReadFile reads a regular file at a resolved path, and fails if a link has been put on the way since.
func ReadFile(path string, limit int64) ([]byte, error) {
	fd, err := Open(path, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return filecache.Read(Name(fd), limit)
}
