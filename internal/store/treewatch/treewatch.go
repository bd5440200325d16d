// Package treewatch tells a long-lived process which paths of a folder tree have changed, so that it need not walk
// the tree to find out. All readers of one tree share one set of kernel watches.
//
// The kernel reports a write under the name that the writer used. It misses writes through a hard link from elsewhere,
// and reports writes to a mapped file only when the mapping ends.
package treewatch

import "sync"

// A Kind says what happened to a path. Kinds are bits.
type Kind uint8

const (
	// Named means that the name was created, removed or renamed. Whatever now lies below it is new as well, and is
	// not listed.
	Named Kind = 1 << iota
	// Written means that the file was written to, or was closed after being open for writing.
	Written
	// Touched means that the mode, owner or times changed.
	Touched
)

// An Interest says what a reader wants to hear of.
type Interest struct {
	// Content asks for Written and Touched as well as Named.
	Content bool
	// Skip picks the folders whose insides don't matter, by their path from the root. The folder's own name is still
	// reported. Skip is called from other goroutines, and must not call the Reader. Nil skips nothing.
	Skip func(folder string) bool
}

// Changes are what happened since a reader last asked.
type Changes struct {
	// All means that anything may have changed, and the reader has to walk the tree.
	All bool
	// Paths are relative to the root, which is ".". They say where to look: a path may be as it was, or gone again.
	Paths map[string]Kind
}

// maxPending bounds the memory of a reader that doesn't ask. A walk is no slower than looking at so many paths.
const maxPending = 50_000

// A Reader follows one tree. A nil Reader always answers All.
type Reader struct {
	tree     *tree
	interest Interest
	pending  Changes // guarded by tree.mu
}

// trees is shared by the whole process, because the kernel allows a user only so many watches.
var trees struct {
	sync.Mutex
	byRoot map[string]*tree
}

// Watch returns a reader of the tree at root, an absolute path free of links. The work starts with the first call of
// Changes, which answers All.
func Watch(root string, interest Interest) *Reader {
	trees.Lock()
	defer trees.Unlock()
	t := trees.byRoot[root]
	if t == nil {
		if trees.byRoot == nil {
			trees.byRoot = map[string]*tree{}
		}
		t = &tree{root: root}
		trees.byRoot[root] = t
	}
	t.users++
	return &Reader{tree: t, interest: interest}
}

// Changes returns what changed since the last call, including every change that was complete when this call began.
// It answers All after the kernel's queue overflowed, and for as long as the tree can't be watched: for want of
// watches, on a network file system, and on systems other than Linux.
func (r *Reader) Changes() Changes {
	if r == nil {
		return Changes{All: true}
	}
	return r.tree.changes(r)
}

// Reconsider makes the watcher ask Skip again, after its answers have changed. The next Changes answers All.
func (r *Reader) Reconsider() {
	if r != nil {
		r.tree.forget(r)
	}
}

// Close ends the reader, and the watches if it was the tree's last. The reader must not be used afterwards.
func (r *Reader) Close() {
	if r == nil {
		return
	}
	trees.Lock()
	r.tree.users--
	last := r.tree.users == 0
	if last {
		delete(trees.byRoot, r.tree.root)
	}
	trees.Unlock()
	r.tree.forget(r)
	if last {
		r.tree.close()
	}
}

func (r *Reader) note(path string, kind Kind) {
	switch {
	case r.pending.All, kind != Named && !r.interest.Content:
	case len(r.pending.Paths) >= maxPending:
		r.pending = Changes{All: true}
	case r.pending.Paths == nil:
		r.pending.Paths = map[string]Kind{path: kind}
	default:
		r.pending.Paths[path] |= kind
	}
}
