//go:build !linux

package beneath

import "github.com/gatekeeper/gatekeeper/internal/store/filecache"

// ReadFile reads a regular file. Only on Linux does it refuse links.
func ReadFile(path string, limit int64) ([]byte, error) { return filecache.Read(path, limit) }
