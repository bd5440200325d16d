package pathguard

import (
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// maxListing caps the entries that are read from one folder, other than by a search.
const maxListing = 4096

type listing struct {
	entries []listingEntry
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

// inParallel calls do for each index below count, on several threads if that pays.
func inParallel(count int, do func(i int)) {
	const perThread = 48
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(count/perThread, runtime.GOMAXPROCS(0)-1) {
		others.Go(work)
	}
	work()
	others.Wait()
}

func readListing(dir string) (listing, error) {
	entries, err := readEntries(dir, maxListing)
	if err != nil {
		return listing{}, err
	}
	l := listing{entries: entries, cut: len(entries) >= maxListing}
	slices.SortFunc(l.entries, func(a, b listingEntry) int { return strings.Compare(a.name, b.name) })
	return l, nil
}
