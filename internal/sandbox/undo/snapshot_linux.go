package undo

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

const (
	maxKept  = 1 << 20 // a larger file is compared by its times, and can't be put back
	maxDepth = 3
	// A file's times may not move when it is changed again within the clock's grain.
	clockGrain = 20 * time.Millisecond
)

// A node is the state of one path. A nil node is an absent path.
type node struct {
	stat unix.Statx_t
	seen time.Time
	// data is a file's content or a link's target, if kept is set.
	data     []byte
	kept     bool
	children map[string]*node
}

// A snapshot is the state of a protected path and all below it.
type snapshot struct {
	*node
	// folder is the inode of the folder that holds it, or zero if there is none.
	folder uint64
	// diverted is set if a link has taken the place of a folder above it.
	diverted bool
	// sealed is set if a folder above it can't be entered.
	sealed bool
}

// take reads no file again that has not changed since the last snapshot.
func take(path string, last *node) snapshot {
	folder, err := beneath.Open(filepath.Dir(path), unix.O_DIRECTORY)
	if err != nil {
		return snapshot{diverted: errors.Is(err, unix.ELOOP), sealed: errors.Is(err, unix.EACCES)}
	}
	defer unix.Close(folder)
	var stat unix.Stat_t
	_ = unix.Fstat(folder, &stat)
	return snapshot{node: read(folder, filepath.Base(path), last, maxDepth), folder: stat.Ino, sealed: stat.Mode&0o100 == 0}
}

func read(folder int, name string, last *node, depth int) *node {
	n := &node{seen: time.Now()}
	if unix.Statx(folder, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &n.stat) != nil {
		return nil
	}
	settled := last != nil && n.sameVersion(last) && last.seen.Sub(moment(last.stat.Ctime)) > clockGrain
	switch {
	case n.is(unix.S_IFDIR):
		if depth > 0 && name != "node_modules" {
			n.readChildren(folder, name, last, depth)
		}
	case settled:
		return last
	case n.is(unix.S_IFLNK):
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(folder, name, target)
		n.data, n.kept = target[:max(size, 0)], err == nil
	case n.is(unix.S_IFREG) && n.stat.Size <= maxKept:
		if file, err := openAt(folder, name, 0); err == nil {
			n.data, err = io.ReadAll(io.LimitReader(file, maxKept))
			if n.seen.Sub(moment(n.stat.Ctime)) < time.Minute {
				// The kernel charges a write through a mapping only for pages that were clean.
				_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
			}
			n.kept = errors.Join(err, file.Close()) == nil
		}
	}
	return n
}

func (n *node) readChildren(folder int, name string, last *node, depth int) {
	dir, err := openAt(folder, name, unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	n.children = map[string]*node{}
	for _, name := range names {
		// Git's templates, which it never runs.
		if !strings.HasSuffix(name, ".sample") {
			n.children[name] = read(int(dir.Fd()), name, last.child(name), depth-1)
		}
	}
}

func openAt(folder int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(folder, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func moment(t unix.StatxTimestamp) time.Time { return time.Unix(t.Sec, int64(t.Nsec)) }

func (n *node) is(kind uint16) bool { return n != nil && n.stat.Mode&unix.S_IFMT == kind }

func (n *node) isKeptFile() bool { return n.is(unix.S_IFREG) && n.kept }

func (n *node) inode() uint64 {
	if n == nil {
		return 0
	}
	return n.stat.Ino
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.children[name]
}

func (n *node) sameVersion(other *node) bool {
	return n.stat.Ino == other.stat.Ino && n.stat.Ctime == other.stat.Ctime && n.stat.Size == other.stat.Size
}

// A difference is one file, link or folder that is not what it was.
type difference struct {
	path     string
	was, now *node
}

func compare(path string, was, now *node) []difference {
	// A folder that can't be listed may still have hooks in it that git runs.
	sealed := now.is(unix.S_IFDIR) && now.stat.Mode&0o400 == 0 && (was == nil || was.stat.Mode != now.stat.Mode)
	if !sealed && (was == nil || was.is(unix.S_IFDIR)) && (now == nil || now.is(unix.S_IFDIR)) {
		names := map[string]*node{}
		for _, n := range []*node{was, now} {
			if n != nil {
				maps.Copy(names, n.children)
			}
		}
		var found []difference
		for _, name := range slices.Sorted(maps.Keys(names)) {
			found = append(found, compare(filepath.Join(path, name), was.child(name), now.child(name))...)
		}
		return found
	}
	if was != nil && now != nil && was.stat.Mode == now.stat.Mode {
		if was.kept && now.kept && bytes.Equal(was.data, now.data) || !was.kept && was.sameVersion(now) {
			return nil
		}
	}
	return []difference{{path, was, now}}
}

// bytesNeeded is the least that had to be written to make the change, and born
// when that began if the file is new. It is zero where a link or chmod may have done it.
func (d difference) bytesNeeded() (needed int, born time.Time) {
	switch {
	case !d.now.is(unix.S_IFREG) || d.now.stat.Nlink != 1:
		return 0, born
	case d.was.inode() != d.now.inode() && d.now.stat.Mask&unix.STATX_BTIME == 0:
		return 0, born
	case d.was == nil && d.now.stat.Size == 0: // an editor is about to write it
		return 1, moment(d.now.stat.Btime)
	case d.was.inode() != d.now.inode():
		return len(d.now.data) - bytes.Count(d.now.data, []byte{0}), moment(d.now.stat.Btime)
	}
	for i, b := range d.now.data {
		if b != 0 && (i >= len(d.was.data) || d.was.data[i] != b) {
			needed++
		}
	}
	return needed, born
}

// tookPages reports whether the new file's content went through pages that the
// kernel charged to its writer, as it does not in memory or inside an inode.
func (d difference) tookPages() bool {
	const pageBlocks = 4096 / 512
	var fs unix.Statfs_t
	if d.now.stat.Blocks < pageBlocks || unix.Statfs(d.path, &fs) != nil {
		return false
	}
	return slices.Contains([]uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC}, uint32(fs.Type))
}
