package pathguard

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/treewatch"
)

// keptTrees are those that this process searched last, the latest at the end. They outlive a Guard,
// which goes stale with each new file at the top of a workspace.
var keptTrees struct {
	sync.Mutex
	list []*tree
}

func keptTree(root string, filter *nameFilter) *tree {
	const limit = 128
	keptTrees.Lock()
	defer keptTrees.Unlock()
	t := &tree{root: root, filter: filter}
	same := func(kept *tree) bool { return kept.root == root && kept.filter.key == filter.key }
	if at := slices.IndexFunc(keptTrees.list, same); at >= 0 {
		t = keptTrees.list[at]
		keptTrees.list = slices.Delete(keptTrees.list, at, at+1)
	} else if len(keptTrees.list) == limit {
		go keptTrees.list[0].close()
		keptTrees.list = slices.Delete(keptTrees.list, 0, 1)
	}
	keptTrees.list = append(keptTrees.list, t)
	return t
}

func (t *tree) watch() {
	if t.watcher == nil && !t.closed {
		t.watcher = treewatch.Watch(t.root, treewatch.Interest{Skip: func(name string) bool {
			return name != "." && t.filter.skips(parentOf(t.root+"/"+name), filepath.Base(name))
		}})
	}
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watcher.Close()
	t.watcher, t.closed = nil, true
}

// A saved tree is a header, the folders, and a checksum. It only spares reading: each
// folder in it is used only while its stamp is the same.
const treeFormat = "gatekeeper tree 1\n"

// header names this very binary, since another may take other names for secrets.
func (t *tree) header() string {
	program, _ := os.Executable()
	stamp, _ := filecache.Stat(program)
	return treeFormat + t.root + "\x00" + t.filter.key + "\x00" + stamp.Key()
}

func (t *tree) savedAs(dir string) string {
	hash := fnv.New64a()
	hash.Write([]byte(t.root + "\x00" + t.filter.key))
	return fmt.Sprintf("%s/%x", dir, hash.Sum64())
}

// save may fail, as it does in a read-only home folder. The next search is then slower.
func (t *tree) save(dir string) {
	if os.MkdirAll(dir, 0o700) != nil {
		return
	}
	const keptFor = 30 * 24 * time.Hour
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.Remove(dir + "/" + other.Name())
		}
	}
	data := t.encode([]byte(t.header()))
	_ = atomicfile.Replace(t.savedAs(dir), binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

func (t *tree) load(dir string) {
	data, err := filecache.Read(t.savedAs(dir), 1<<28)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return
	}
	if body, ok := strings.CutPrefix(string(data[:end]), t.header()); ok {
		t.folders = decodeFolders(t.root, body)
	}
}

// encode writes each folder as its path, stamp, children and entries. Each text follows its length.
func (t *tree) encode(data []byte) []byte {
	number := func(n int) { data = binary.AppendUvarint(data, uint64(n)) }
	text := func(s string) { number(len(s)); data = append(data, s...) }
	for dir, f := range t.folders {
		text(dir[len(t.root):])
		text(f.stamp)
		number(len(f.children))
		for _, child := range f.children {
			text(child)
		}
		number(len(f.entries))
		for _, entry := range f.entries {
			text(entry.name)
			data = binary.AppendUvarint(data, uint64(entry.kind))
		}
	}
	return data
}

// decodeFolders returns nil for data that is cut short.
func decodeFolders(root, data string) map[string]*folder {
	ok := true
	number := func() uint64 {
		n, size := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen64)]))
		ok, data = ok && size > 0, data[max(size, 0):]
		return n
	}
	count := func() int {
		n := number()
		if ok = ok && n <= uint64(len(data)); !ok {
			return 0
		}
		return int(n)
	}
	text := func() (s string) {
		n := count()
		s, data = data[:n], data[n:]
		return s
	}
	folders := make(map[string]*folder, len(data)/64)
	for data != "" {
		dir := root + text()
		f := &folder{stamp: text()}
		for range count() {
			f.children = append(f.children, text())
		}
		for range count() {
			f.entries = append(f.entries, listingEntry{text(), fs.FileMode(number())})
		}
		if folders[dir] = f; !ok {
			return nil
		}
	}
	return folders
}
