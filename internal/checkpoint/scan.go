package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/treewatch"
)

// The bounds beyond which new folders and files are left out, so that no command can exhaust our memory.
const (
	maxEntries = 1_000_000
	maxDepth   = 100
)

// A finding is a path that may differ from the mirror, with what stat says of it.
type finding struct {
	path string
	Entry
	// unseen is set where the folder above was never listed whole, so that the path may be older than the mirror.
	unseen bool
	// blind is the same for what lies in this folder.
	blind bool
}

// A scan compares the workspace with the mirror, and changes neither.
type scan struct {
	ctx     context.Context
	store   *Store
	started time.Time
	// reported is what the kernel said. A file that was written is read whatever its times say.
	reported map[string]treewatch.Kind
	// rethink asks again whether the folders that were left out are generated.
	rethink bool
	// fits, if set, has the files read again for which there was no room, and now is.
	fits func(size int64) bool

	helpers chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// found has each folder before what lies in it.
	found []finding
	err   error
}

func (s *Store) newScan(ctx context.Context) *scan {
	return &scan{ctx: ctx, store: s, started: time.Now(), helpers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)-1)}
}

func (c *scan) add(f finding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found = append(c.found, f)
}

func (c *scan) fail(path string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
}

func (c *scan) crowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.tree.size+len(c.found) > maxEntries
}

func (c *scan) finish() ([]finding, error) {
	c.running.Wait()
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	return c.found, c.err
}

// visitPaths looks at each path, and with deep at all below those whose names were reported.
func (c *scan) visitPaths(paths []string, deep bool) {
	open := c.store.folders()
	defer open.close()
	// A verdict says whether the paths below a folder still have to be looked at, and whether it is blind.
	type verdict struct{ enter, blind bool }
	settled := map[string]verdict{}
	var reach func(path string, above bool) verdict
	reach = func(path string, above bool) (v verdict) {
		if v, ok := settled[path]; ok {
			return v
		}
		defer func() { settled[path] = v }()
		known, unseen := c.store.tree.find(path), false
		if c.store.tree.roots[path] == nil {
			folder, _ := split(path)
			if folder == "" {
				return v
			}
			parent := reach(folder, true)
			if unseen = parent.blind; !parent.enter {
				return v
			}
		}
		parent, name, err := open.parentOf(path)
		if err != nil {
			if !isGone(err) && !isClosed(err) {
				c.fail(path, err)
			}
			return v
		}
		was, named := known.entry(), c.reported[path]&treewatch.Named != 0
		is, err := statAt(parent, name)
		switch {
		case err != nil || !is.IsDir() || deep && (named || !was.IsDir() || was.blind()):
			c.visit(parent, name, path, known, unseen)
		case c.excluded(path):
		case above && was.LeftOut == Held && was.Mode == is.Mode:
			return verdict{true, was.blind()}
		default:
			f := finding{path: path, Entry: is, unseen: unseen, blind: was.blind() || unseen && !was.IsDir()}
			// It is not listed, so its times must not pass for proof.
			if f.LeftOut, f.flags = c.omission(path, was), racy; f.blind {
				f.flags |= unlisted
			}
			if was.Mode != is.Mode || was.LeftOut != f.LeftOut {
				c.add(f)
			}
			return verdict{f.LeftOut == Held, f.blind}
		}
		return v
	}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		reach(path, false)
	}
}

func (c *scan) excluded(path string) bool { return c.store.excludes(path) }

func (s *Store) excludes(path string) bool {
	return len(s.options.Exclude) > 0 && slices.Contains(s.options.Exclude, filepath.Join(s.options.Workspace, path))
}

// visit looks at one path, and at all below it.
func (c *scan) visit(parent int, name, path string, known *node, unseen bool) {
	is, err := statAt(parent, name)
	was := known.entry()
	switch {
	case isClosed(err):
	case err != nil:
		c.fail(path, err)
	case is.IsDir():
		c.visitFolder(parent, name, known, finding{path: path, Entry: is, unseen: unseen})
	case !is.Exists():
		if was.Exists() {
			c.add(finding{path: path})
		}
	case known == nil && isTransient(split(path)):
	case c.mayDiffer(path, was, is):
		c.add(finding{path: path, Entry: is, unseen: unseen})
	}
}

func (c *scan) mayDiffer(path string, was, is Entry) bool {
	return !was.sameStat(is) || was.flags&racy != 0 || c.reported[path]&treewatch.Written != 0 ||
		was.LeftOut == TooLarge && is.Size <= c.store.settings.MaxFile ||
		was.LeftOut == NoRoom && c.fits != nil && c.fits(is.Size)
}

// omission says whether a folder is left out. One that is held stays so for as long as it exists.
func (c *scan) omission(path string, was Entry) Omission {
	switch {
	case was.opened() || c.store.tree.roots[path] != nil:
		return Held
	case was.LeftOut == Generated && !c.rethink, isGenerated(c.store.options.Workspace, path):
		return Generated
	case strings.Count(path, "/") > maxDepth || c.crowded():
		return TooMany
	}
	return Held
}

func (c *scan) visitFolder(parent int, name string, known *node, f finding) {
	if c.excluded(f.path) || c.ctx.Err() != nil {
		return
	}
	was := known.entry()
	f.blind = was.blind() || f.unseen && !was.IsDir()
	fd := -1
	if f.LeftOut = c.omission(f.path, was); f.LeftOut == Held {
		var err error
		if fd, err = openListable(parent, name, f.Mode); isClosed(err) {
			f.LeftOut = Unreadable
		} else if isGone(err) {
			// It went just now. A second look could lose the same race, so the next capture will tell.
			c.distrust(f.path)
			return
		} else if err != nil {
			c.fail(f.path, err)
			return
		}
	}
	if f.LeftOut != Held {
		if was.Mode != f.Mode || was.LeftOut != f.LeftOut {
			c.add(f)
		}
		return
	}
	unchanged := was.sameStat(f.Entry) && was.flags&racy == 0 && !f.blind
	if !unchanged {
		f.markIfRacy(c.started)
		c.add(f)
	}
	list := func() {
		defer unix.Close(fd)
		c.list(fd, known, f, unchanged)
	}
	select {
	case c.helpers <- struct{}{}:
		c.running.Go(func() {
			list()
			<-c.helpers
		})
	default:
		list()
	}
}

// distrust has the folder above a path listed again by the next walk.
func (c *scan) distrust(path string) {
	folder, _ := split(path)
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.found, func(f finding) bool { return f.path == folder }); at >= 0 {
		c.found[at].flags |= racy
	}
}

// openListable fails for a folder whose names can be read, and whose files can't be reached.
func openListable(parent int, name string, mode uint32) (int, error) {
	fd, err := openAt(parent, name, folderFlags, 0)
	if err == nil && mode&0o111 != 0o111 {
		if _, err = statAt(fd, "."); err != nil {
			_ = unix.Close(fd)
		}
	}
	return fd, err
}

// list visits what lies in a folder. An unchanged folder has the names that it had.
func (c *scan) list(fd int, known *node, f finding, unchanged bool) {
	if unchanged {
		for name, child := range known.children {
			// This is most of a walk, so it spares itself the making of a path.
			if child.IsFile() && child.flags&racy == 0 && child.LeftOut == Held && len(c.reported) == 0 {
				if is, err := statAt(fd, name); err == nil && child.sameStat(is) {
					continue
				}
			}
			c.visit(fd, name, join(f.path, name), child, false)
		}
		return
	}
	names, err := readNames(fd)
	if err != nil && !isGone(err) {
		c.fail(f.path, err)
		return
	}
	slices.Sort(names)
	if known != nil {
		for name := range known.children {
			if _, listed := slices.BinarySearch(names, name); !listed {
				c.add(finding{path: join(f.path, name)})
			}
		}
	}
	for _, name := range slices.Compact(names) {
		c.visit(fd, name, join(f.path, name), known.child(name), f.blind)
	}
}

func readNames(fd int) (names []string, err error) {
	var buffer [8 << 10]byte
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// visitAll walks every root.
func (c *scan) visitAll() {
	open := c.store.folders()
	for path, root := range c.store.tree.roots {
		parent, name, _ := open.parentOf(path)
		c.visit(parent, name, path, root, false)
	}
}
