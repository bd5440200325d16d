//go:build !linux

package pathguard

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// readEntries reads at least limit entries, if there are so many.
func readEntries(dir string, limit int) ([]listingEntry, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found, err := file.ReadDir(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	entries := make([]listingEntry, len(found))
	for i, entry := range found {
		entries[i] = listingEntry{entry.Name(), entry.Type()}
	}
	return entries, nil
}
