package gitrepo

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

const maxIndexBytes = 1 << 30

var (
	errBadIndex = errors.New("malformed git index")
	indexes     = filecache.Cache[*index]{Limit: 16}
)

// An index is the sorted names of the tracked files.
type index struct {
	names []string
	// subtrees are submodules, and the folders that a sparse index doesn't open up.
	subtrees map[string]bool
	// shared names the file that holds the rest of a split index.
	shared string
}

// Tracks reports whether the index holds the file at path, or one below it. The
// path is absolute, or relative to the work tree. An index that can't be read
// tracks everything, so that no work passes for disposable.
func (r *Repo) Tracks(path string) bool {
	tracked, err := r.Lookup(path)
	return tracked || err != nil
}

// Lookup is Tracks for callers to whom "tracked" is the less careful answer.
func (r *Repo) Lookup(path string) (bool, error) {
	if r == nil || r.WorkTree == "" {
		return false, nil
	}
	if !filepath.IsAbs(path) {
		path = r.WorkTree + "/" + path
	}
	name, err := filepath.Rel(r.WorkTree, path)
	switch {
	case err != nil:
		return false, err
	case filepath.Base(name) == ".." || name == ".":
		name = ""
	case strings.HasPrefix(name, "../"):
		return false, nil
	}
	index, err := indexes.Get(r.GitDir+"/index", r.loadIndex)
	if filecache.Missing(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if index.holds(name) {
		return true, nil
	}
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if !index.subtrees[dir] {
			continue
		}
		if submodule := At(r.WorkTree + "/" + dir); submodule != nil {
			return submodule.Lookup(path)
		}
		return true, nil
	}
	return false, nil
}

func (x *index) holds(name string) bool {
	if name == "" {
		return len(x.names) > 0
	}
	if _, found := slices.BinarySearch(x.names, name); found {
		return true
	}
	folder := name + "/"
	i, _ := slices.BinarySearch(x.names, folder)
	return i < len(x.names) && strings.HasPrefix(x.names[i], folder)
}

func (r *Repo) loadIndex(path string) (*index, error) {
	hashSize := 20
	if r.formatValue("extensions.objectformat") == "sha256" {
		hashSize = 32
	}
	data, err := filecache.Read(path, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	x, err := parseIndex(data, hashSize)
	if err != nil || x.shared == "" {
		return x, err
	}
	// Names that the split index has since dropped still count as tracked.
	data, _ = filecache.Read(r.GitDir+"/sharedindex."+x.shared, maxIndexBytes)
	base, err := parseIndex(data, hashSize)
	if err != nil {
		return nil, err
	}
	x.names = append(x.names, base.names...)
	slices.Sort(x.names)
	for name := range base.subtrees {
		x.subtrees[name] = true
	}
	return x, nil
}

func parseIndex(data []byte, hashSize int) (*index, error) {
	x := &index{subtrees: map[string]bool{}}
	extensions, err := scanIndex(data, hashSize, func(entry IndexEntry) {
		if kind := entry.Mode >> 12; kind == 0o16 || kind == 0o04 {
			x.subtrees[strings.TrimSuffix(entry.Name, "/")] = true
		}
		x.names = append(x.names, entry.Name)
	})
	if err != nil {
		return nil, err
	}
	return x, x.readExtensions(extensions, hashSize)
}

func (x *index) readExtensions(data []byte, hashSize int) error {
	for len(data) >= 8 {
		size := int(binary.BigEndian.Uint32(data[4:]))
		if size > len(data)-8 {
			return errBadIndex
		}
		if string(data[:4]) == "link" && size >= hashSize {
			if hash := hex.EncodeToString(data[8 : 8+hashSize]); strings.Trim(hash, "0") != "" {
				x.shared = hash
			}
		}
		data = data[8+size:]
	}
	return nil
}

// offsetVarint reads git's own variable-length integer. The size is 0 if it is malformed.
func offsetVarint(data []byte) (value, size int) {
	for i, c := range data[:min(len(data), 4)] {
		value = value<<7 | int(c&0x7f)
		if c&0x80 == 0 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}
