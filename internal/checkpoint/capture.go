package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Files above largeFile may fill only nine tenths of the store, which leaves room for what people type.
	// They are not compressed either, or a build that links a program would wait for that.
	largeFile = 1 << 20
	// commitEvery bounds, in bytes, the work that is lost if a capture is cut off.
	commitEvery = 32 << 20
)

// A capture brings the mirror up to date, and gives each change to a step.
type capture struct {
	*Store
	ctx     context.Context
	authors *authors
	folders *folders
	// limit is the sum of chunks that may not be passed, and largeLimit the same for a large file.
	limit, largeLimit int64

	batch []Change
	// blind marks the folders of batch whose contents are older than the mirror.
	blind map[string]bool
	// settled are the last states of folders that were committed before all in them was.
	settled []Change
	// rethink is set once an index has changed, and relinked once a file has gained a name.
	rethink, relinked bool
}

func (s *Store) newCapture(ctx context.Context, authors *authors) *capture {
	return &capture{Store: s, ctx: ctx, authors: authors, folders: s.folders(), limit: -1, blind: map[string]bool{}}
}

// captureAll captures the whole workspace. With walk it doesn't rely on the kernel's reports.
func (s *Store) captureAll(ctx context.Context, authors *authors, walk bool) (err error) {
	defer func() { s.mark(behindFile, err != nil) }()
	if err := s.prepare(); err != nil {
		return err
	}
	c := s.newCapture(ctx, authors)
	defer c.folders.close()
	// A pass can show that another is needed. The last of them leaves anything further to the next capture.
	for pass := range 3 {
		scan := s.newScan(ctx)
		reported, complete := s.reported()
		walk = walk || !complete && (pass == 0 || s.options.Watch)
		s.watch.mustWalk, scan.reported, scan.rethink = true, reported, c.rethink
		if walk {
			scan.fits = c.fits()
			scan.visitAll()
		} else {
			scan.visitPaths(c.pathsToLookAt(scan), true)
		}
		c.rethink, c.relinked = false, false
		if err := c.record(scan.finish()); err != nil {
			return err
		}
		// Only a walk finds the other names of a file, which the kernel doesn't report.
		walk = c.relinked && !walk
		s.watch.mustWalk = walk
		if !walk && !s.watchIsStale() && (!c.rethink || len(s.tree.leftOut) == 0) {
			break
		}
	}
	return authors.closeUnattended()
}

func (c *capture) pathsToLookAt(scan *scan) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(scan.reported)), maps.Keys(c.tree.linked))
	for path, why := range c.tree.leftOut {
		if why == Generated && scan.rethink {
			paths = append(paths, path)
		}
	}
	return paths
}

// capturePaths captures some files and the folders above them, at a cost that doesn't grow with the workspace.
func (s *Store) capturePaths(ctx context.Context, authors *authors, paths []string) error {
	c := s.newCapture(ctx, authors)
	defer c.folders.close()
	scan := s.newScan(ctx)
	scan.visitPaths(paths, false)
	return c.record(scan.finish())
}

// prepare follows the repository's shared folder, and drops what has expired.
func (s *Store) prepare() error {
	// The folder stays mirrored if a command removes the workspace's link to it.
	if next := s.meta; s.settings.GitDir != "" && s.settings.GitDir != next.GitDir {
		next.GitDir = s.settings.GitDir
		if err := s.commit(func(r *records) { r.addJSON(metaRecord, next) }); err != nil {
			return err
		}
	}
	return s.compactIfDue()
}

// room is how much more may be stored. Large files leave the disk its last twentieth or gigabyte, whichever is less,
// and the others a sixteenth of that.
func (c *capture) room() int64 {
	if c.limit < 0 {
		c.limit, c.largeLimit = c.settings.Size-c.journal.size-c.journal.indexSize, c.settings.Size/10*9
		var disk unix.Statfs_t
		if unix.Statfs(c.dir, &disk) == nil && disk.Blocks > 0 {
			free, all := int64(disk.Bavail)*int64(disk.Bsize), int64(disk.Blocks)*int64(disk.Bsize) //nolint:unconvert
			reserve := min(all/20, 1<<30)
			c.limit, c.largeLimit = min(c.limit, c.content.size+free-reserve/16), min(c.largeLimit, c.content.size+free-reserve)
		}
		c.limit = max(c.limit, 0)
	}
	return c.limit - c.content.size
}

// fits returns a test for whether a file of a size has room now.
func (c *capture) fits() func(size int64) bool {
	small, large := c.room(), c.roomFor(largeFile+1)
	return func(size int64) bool { return size < large || size <= largeFile && size < small }
}

func (c *capture) roomFor(size int64) int64 {
	room := c.room()
	if size > largeFile {
		return min(room, c.largeLimit-c.content.size)
	}
	return room
}

// record stores what a scan found. If it is cut short, the next scan finds the rest.
func (c *capture) record(found []finding, err error) error {
	if err != nil || len(found) == 0 {
		return err
	}
	c.order(found)
	c.progress.total.Store(int64(len(found)))
	defer c.progress.total.Store(0)
	committed := c.content.size
	for i, f := range found {
		c.progress.done.Store(int64(i))
		if err = context.Cause(c.ctx); err == nil {
			err = c.take(f)
		}
		if err != nil {
			return cmp.Or(c.flush(false), err)
		}
		if len(c.batch) >= batchSize || c.content.size-committed > commitEvery {
			if err := c.flush(false); err != nil {
				return err
			}
			committed = c.content.size
		}
	}
	if err := c.flush(true); err != nil {
		return err
	}
	var small, large bool
	for path, why := range c.tree.leftOut {
		if why == NoRoom && !isObject(path) { // a pack that doesn't fit says nothing of the room for other files
			isLarge := c.tree.at(path).Size > largeFile
			small, large = small || !isLarge, large || isLarge
		}
	}
	c.mark(fullFile, small)
	c.mark(crowdedFile, large)
	return nil
}

// order puts folders first. Where not all may fit, it puts next what exists nowhere else, the smallest first.
func (c *capture) order(found []finding) {
	var total int64
	for _, f := range found {
		total += f.Size
	}
	ranks := map[string]int64{}
	if total > c.roomFor(total) {
		saved := c.newSaved(nil)
		for _, f := range found {
			if ranks[f.path] = f.Size; isObject(f.path) {
				ranks[f.path] += 1 << 60
			} else if f.IsFile() && saved.byStat(f.path, f.Entry) {
				ranks[f.path] += 1 << 61
			}
		}
	}
	rank := func(f finding) int64 {
		if f.IsDir() {
			return -1
		}
		return ranks[f.path]
	}
	if len(ranks) > 0 {
		slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(rank(a), rank(b)) })
	}
}

// take turns a finding into changes.
func (c *capture) take(f finding) (err error) {
	known := c.tree.find(f.path)
	was, is := known.entry(), f.Entry
	if is.Exists() && !is.IsDir() {
		if is, err = c.readFile(f, was); err != nil {
			return &fs.PathError{Op: "store", Path: f.path, Err: err}
		}
	}
	if is == was {
		return nil
	}
	if !is.opened() {
		known.eachBelow(f.path, func(path string, n *node) { c.note(Change{Path: path, Before: n.Entry}, false) })
	}
	c.relinked = c.relinked || is.flags&linked != 0 && !c.tree.linked[f.path] && !isObject(f.path)
	if f.blind {
		c.blind[f.path] = true
	}
	change := Change{Path: f.path, Before: was, After: is}
	isOld := !was.Exists() && (f.unseen || was.blind()) && !c.authors.sawAbsent(f.path)
	// A refresh of an index keeps its size, which spares most others the comparing of their entries.
	c.note(change, isOld || was.Size == is.Size && c.same(f.path, was, is))
	return nil
}

// note adds a change to the batch. A quiet one is for the mirror alone.
func (c *capture) note(change Change, quiet bool) {
	if !quiet {
		change.step = c.authors.of(change)
	}
	c.rethink = c.rethink || !quiet && isIndex(change.Path)
	c.batch = append(c.batch, change)
}

// flush commits the batch. Until the last one, folders are marked so that a later walk lists them again.
// A crash can keep the first records of one write and lose the rest, so the same holds among those.
func (c *capture) flush(last bool) error {
	if !last || len(c.batch) > batchSize {
		for i, change := range c.batch {
			if change.After.IsDir() && change.After.LeftOut == Held {
				c.settled = append(c.settled, Change{Path: change.Path, After: change.After})
				if c.batch[i].After.flags |= racy; c.blind[change.Path] {
					c.batch[i].After.flags |= unlisted
				}
			}
		}
	}
	err := c.commit(func(r *records) {
		c.authors.write(r)
		r.addChanges(changeRecord, c.batch)
		if last {
			r.addChanges(changeRecord, c.settled)
			c.settled = nil
		}
	})
	c.batch = c.batch[:0]
	clear(c.blind)
	return err
}

// readFile stores the content of a file or link, and returns its entry, which is absent if it has gone meanwhile.
func (c *capture) readFile(f finding, was Entry) (is Entry, err error) {
	parent, name, err := c.folders.parentOf(f.path)
	for attempt := 0; err == nil; attempt++ {
		if is, err = c.readOnce(parent, name, f); attempt == 2 || err == nil && !is.Unsteady() {
			break
		} else if err == nil || isGone(err) || errors.Is(err, unix.EINVAL) {
			// It is being written, or was replaced by something of another kind.
			if f.Entry, err = statAt(parent, name); err == nil && (!f.Exists() || f.IsDir()) {
				return Entry{}, nil
			}
		}
	}
	switch {
	case isGone(err) || errors.Is(err, unix.EINVAL):
		return Entry{}, nil
	case errors.Is(err, errNoRoom):
		is, err = f.Entry, nil
		is.LeftOut = NoRoom
	case isClosed(err):
		is, err = f.Entry, nil
		is.LeftOut = Unreadable
	}
	// A new mode doesn't take away what was read before.
	if is.LeftOut != Held && was.hasContent() && was.sameFile(is) && was.IsFile() == is.IsFile() {
		is.LeftOut, is.content, is.flags = Held, was.content, is.flags|was.flags&chunked
	}
	return is, err
}

// readOnce fails with EINVAL if the path is not of the kind that was found.
func (c *capture) readOnce(parent int, name string, f finding) (Entry, error) {
	lookedAt := time.Now()
	if f.IsLink() {
		text := make([]byte, 4096)
		n, err := unix.Readlinkat(parent, name, text)
		if err != nil {
			return Entry{}, err
		}
		return c.store(f.path, f.Entry, strings.NewReader(string(text[:n])), lookedAt)
	}
	if f.Size > c.settings.MaxFile && !isObject(f.path) {
		f.LeftOut = TooLarge
		return f.Entry, nil
	}
	fd, err := openAt(parent, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Entry{}, err
	}
	defer unix.Close(fd)
	var before, after unix.Stat_t
	if err := unix.Fstat(fd, &before); err != nil {
		return Entry{}, err
	}
	is := entryOf(&before)
	if !is.IsFile() || is.Size > max(f.Size, c.settings.MaxFile) {
		return Entry{}, unix.EINVAL
	}
	if isObject(f.path) && is.Size > largeFile && is.Size > c.roomFor(is.Size) {
		return Entry{}, errNoRoom // no use in reading a pack that can't fit
	}
	held, err := c.store(f.path, is, io.LimitReader(descriptor(fd), is.Size), lookedAt)
	if err == nil {
		err = unix.Fstat(fd, &after)
	}
	if err == nil && !is.sameFile(entryOf(&after)) {
		held.flags |= unsteady | racy
	}
	return held, err
}

func (c *capture) store(path string, is Entry, from io.Reader, lookedAt time.Time) (Entry, error) {
	limit := c.content.size + c.roomFor(is.Size)
	put, err := c.content.put(from, !isObject(path) && is.Size <= largeFile, limit)
	is.content, is.Size, is.flags = put.content, put.Size, is.flags|put.flags
	is.markIfRacy(lookedAt)
	return is, err
}

// A descriptor reads a file without the system calls that os.File spends on the poller.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(int(d), p)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, os.NewSyscallError("read", err)
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}
