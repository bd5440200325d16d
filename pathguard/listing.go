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
	// notable holds the entries that a search must look at whatever the policy says.
	notable []listingEntry
	cut     bool
}

type listingEntry struct {
	name string
	kind fs.FileMode
}

// complete is false also for a folder that may be entered but not listed.
func (l listing) complete() bool { return l.entries != nil && !l.cut }

func (l listing) find(name string) (kind fs.FileMode, found bool) {
	i, found := slices.BinarySearchFunc(l.entries, name, func(e listingEntry, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return 0, false
	}
	return l.entries[i].kind, true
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
	for _, entry := range l.entries {
		if isNotable(entry) {
			l.notable = append(l.notable, entry)
		}
	}
	return l, nil
}
