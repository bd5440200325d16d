package pathguard

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/filecache"
)

// maxListing caps the entries that are read from one folder.
const maxListing = 4096

type listing struct {
	entries []listingEntry
	cut     bool
}

type listingEntry struct {
	name string
	kind fs.FileMode
}

var listings = filecache.Cache[listing]{Limit: 8192}

// list returns a folder's entries by name, or none if it can't be read.
func list(dir string) listing {
	l, _ := listings.Get(dir, readListing)
	return l
}

func readListing(dir string) (listing, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return listing{}, err
	}
	defer file.Close()
	entries, err := file.ReadDir(maxListing)
	if err != nil && !errors.Is(err, io.EOF) {
		return listing{}, err
	}
	l := listing{entries: make([]listingEntry, len(entries)), cut: len(entries) == maxListing}
	for i, entry := range entries {
		l.entries[i] = listingEntry{entry.Name(), entry.Type()}
	}
	slices.SortFunc(l.entries, func(a, b listingEntry) int { return strings.Compare(a.name, b.name) })
	return l, nil
}
