package checkpoint

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// A tree is the mirror: the state of every path at the last capture.
type tree struct {
	// roots are "." and, by its absolute path, a git folder outside the workspace.
	roots map[string]*node
	size  int
	// linked holds the files that have other names, and leftOut all that is not held.
	linked  map[string]bool
	leftOut map[string]Omission
	// exceptions holds the folders that are held although their names would have them left out.
	exceptions map[string]bool

	// Changes come folder by folder, so the last one is kept.
	lastPath string
	last     *node
}

type node struct {
	Entry
	children map[string]*node
}

func newTree() tree {
	return tree{
		roots:  map[string]*node{".": {Entry: Entry{flags: unlisted}}},
		linked: map[string]bool{}, leftOut: map[string]Omission{}, exceptions: map[string]bool{},
	}
}

func join(folder, name string) string {
	if folder == "." {
		return name
	}
	return folder + "/" + name
}

// split must not be given a root.
func split(path string) (folder, name string) {
	if at := strings.LastIndexByte(path, '/'); at >= 0 {
		return path[:at], path[at+1:]
	}
	return ".", path
}

// within is beneath.Is for the mirror's paths, whose root is ".".
func within(path, folder string) bool {
	if folder == "." {
		return path[0] != '/'
	}
	return beneath.Is(path, folder)
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.children[name]
}

func (n *node) entry() Entry {
	if n == nil {
		return Entry{}
	}
	return n.Entry
}

// find returns nil for a path that is absent, unless it is a root. Several goroutines may call it at once.
func (t *tree) find(path string) *node {
	if root := t.roots[path]; root != nil || path == "" {
		return root
	}
	folder, name := split(path)
	return t.find(folder).child(name)
}

func (t *tree) at(path string) Entry { return t.find(path).entry() }

// set puts a path in a state. What lies below a folder that goes, goes with it.
func (t *tree) set(path string, e Entry) {
	n := t.roots[path]
	if n == nil {
		folder, name := split(path)
		if t.last == nil || folder != t.lastPath {
			t.last, t.lastPath = t.find(folder), folder
		}
		parent := t.last
		if n = parent.child(name); parent == nil || n == nil && !e.Exists() {
			return
		}
		if n == nil {
			if parent.children == nil {
				parent.children = map[string]*node{}
			}
			n = new(node)
			parent.children[strings.Clone(name)] = n
			t.size++
		} else if !e.Exists() {
			delete(parent.children, name)
			t.size--
		}
	}
	if !e.opened() && n.IsDir() {
		n.eachBelow(path, func(below string, gone *node) {
			t.note(below, gone.Entry, Entry{})
			t.size--
		})
		n.children, t.last = nil, nil
	}
	t.note(path, n.Entry, e)
	n.Entry = e
}

// note keeps the tree's lists in step with one path.
func (t *tree) note(path string, was, is Entry) {
	if is.flags&linked != 0 && !isObject(path) {
		t.linked[path] = true
	} else if was.flags&linked != 0 {
		delete(t.linked, path)
	}
	if is.LeftOut != Held {
		t.leftOut[path] = is.LeftOut
	} else if was.LeftOut != Held {
		delete(t.leftOut, path)
	}
	if is.opened() && mayBeGenerated(path) {
		t.exceptions[path] = true
	}
}

// eachBelow visits all below n, a folder before what is in it.
func (n *node) eachBelow(path string, visit func(string, *node)) {
	if n == nil {
		return
	}
	for name, child := range n.children {
		if !child.IsDir() {
			visit(join(path, name), child)
		}
	}
	for name, child := range n.children {
		if child.IsDir() {
			below := join(path, name)
			visit(below, child)
			child.eachBelow(below, visit)
		}
	}
}

func (t *tree) each(visit func(string, *node)) {
	for path, root := range t.roots {
		visit(path, root)
		root.eachBelow(path, visit)
	}
}

// setGitDir starts the mirror of a git folder outside the workspace, in place of any other.
func (t *tree) setGitDir(path string) {
	for root := range t.roots {
		if root != "." && root != path {
			t.set(root, Entry{})
			delete(t.roots, root)
		}
	}
	if path != "" && t.roots[path] == nil {
		t.roots[path] = &node{Entry: Entry{flags: unlisted}}
	}
	t.last = nil
}
