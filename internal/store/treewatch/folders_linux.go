package treewatch

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	nameEvents  = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	selfEvents  = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_IGNORED
	// Every reader needs IN_ATTRIB, for the folder that a new mode makes readable.
	alwaysWatched = nameEvents | unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_MASK_ADD | unix.IN_EXCL_UNLINK

	zfsMagic = 0x2fc12fc1
)

// localSystems are the file systems that only this kernel changes. On others, inotify misses the other side's writes.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic,
}

var (
	errNotLocal   = errors.New("not a local file system")
	errTooLarge   = errors.New("too many folders to watch")
	watchLimitKey = "/proc/sys/fs/inotify/max_user_watches"
)

// watchLimit leaves half of the user's watches to editors and development servers.
func watchLimit() int {
	text, _ := os.ReadFile(watchLimitKey)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		limit = 8192
	}
	return limit / 2
}

// A folder is one that some reader wants watched.
type folder struct {
	path     string
	watch    int32 // 0 if it could not be read
	readers  []*Reader
	children map[string]*folder
}

func (f *folder) join(name string) string {
	switch {
	case name == "":
		return f.path
	case f.path == ".":
		return name
	}
	return f.path + "/" + name
}

// incomplete reports whether the folder, or one below it, could not be watched.
func (f *folder) incomplete() bool {
	if f == nil {
		return false
	}
	for _, child := range f.children {
		if child.incomplete() {
			return true
		}
	}
	return f.watch == 0
}

// enter watches a folder in parent, if some reader of parent wants it.
func (t *tree) enter(parent *folder, name string) error {
	path := parent.join(name)
	readers := slices.DeleteFunc(slices.Clone(parent.readers), func(r *Reader) bool {
		return !slices.Contains(t.readers, r) || r.interest.Skip != nil && r.interest.Skip(path)
	})
	child := parent.children[name]
	if len(readers) == 0 {
		t.drop(child)
		delete(parent.children, name)
		return nil
	}
	if child == nil {
		if parent.children == nil {
			parent.children = map[string]*folder{}
		}
		child = &folder{path: path}
		parent.children[name] = child
	}
	return t.extend(child, readers)
}

// extend watches f and the folders below it for readers. It watches before it lists, so no new folder is missed.
func (t *tree) extend(f *folder, readers []*Reader) error {
	f.readers = slices.Clone(readers)
	mask := uint32(alwaysWatched)
	if slices.ContainsFunc(readers, func(r *Reader) bool { return r.interest.Content }) {
		mask |= writeEvents
	}
	path := t.root + "/" + f.path
	watch, err := unix.InotifyAddWatch(t.fd, path, mask)
	if err != nil {
		return unlessOutOfReach(err)
	}
	if f.watch != int32(watch) {
		t.release(f)
		f.watch = int32(watch)
		t.watched[f.watch] = append(t.watched[f.watch], f)
	}
	if len(t.watched) > t.limit {
		return errTooLarge
	}
	names, err := subfolders(path)
	if err != nil {
		t.release(f)
		return unlessOutOfReach(err)
	}
	for _, name := range names {
		if err := t.enter(f, name); err != nil {
			return err
		}
	}
	return nil
}

// unlessOutOfReach forgives a folder that is gone or unreadable: an event in its parent tells when that changes.
func unlessOutOfReach(err error) error {
	for _, harmless := range []error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}

func subfolders(path string) ([]string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil {
		return nil, err
	}
	if !slices.Contains(localSystems, uint32(system.Type)) {
		return nil, errNotLocal
	}
	entries, err := dir.ReadDir(-1)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// drop ends the watches of f and of the folders below it.
func (t *tree) drop(f *folder) {
	if f == nil {
		return
	}
	for _, child := range f.children {
		t.drop(child)
	}
	t.release(f)
}

func (t *tree) release(f *folder) {
	if f.watch == 0 {
		return
	}
	t.watched[f.watch] = slices.DeleteFunc(t.watched[f.watch], func(other *folder) bool { return other == f })
	if len(t.watched[f.watch]) == 0 {
		delete(t.watched, f.watch)
		_, _ = unix.InotifyRmWatch(t.fd, uint32(f.watch)) // the kernel has already dropped a deleted folder's
	}
	f.watch = 0
}
