package checkpoint

import (
	"errors"

	"golang.org/x/sys/unix"
)

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// folders opens the workspace's folders one name at a time, so that no link leads anywhere else.
type folders struct {
	workspace string
	tree      *tree
	// chain leads from a root down to the folder that was asked for last.
	chain []openFolder
}

type openFolder struct {
	path string
	fd   int
}

func (s *Store) folders() *folders { return &folders{workspace: s.options.Workspace, tree: &s.tree} }

// parentOf returns what the calls that end in "at" take for a path. The descriptor lasts until the next call.
func (f *folders) parentOf(path string) (fd int, name string, err error) {
	switch {
	case path == ".":
		return unix.AT_FDCWD, f.workspace, nil
	case f.tree.roots[path] != nil:
		return unix.AT_FDCWD, path, nil
	}
	folder, name := split(path)
	if folder == "" {
		return -1, "", unix.ENOENT // below a git folder that is no longer the workspace's
	}
	fd, err = f.open(folder)
	return fd, name, err
}

func (f *folders) open(path string) (int, error) {
	for len(f.chain) > 0 {
		last := f.chain[len(f.chain)-1]
		if last.path == path {
			return last.fd, nil
		} else if within(path, last.path) {
			break
		}
		_ = unix.Close(last.fd)
		f.chain = f.chain[:len(f.chain)-1]
	}
	parent, name, err := f.parentOf(path)
	if err != nil {
		return -1, err
	}
	fd, err := openAt(parent, name, folderFlags, 0)
	if err == nil {
		f.chain = append(f.chain, openFolder{path, fd})
	}
	return fd, err
}

func (f *folders) close() {
	for _, folder := range f.chain {
		_ = unix.Close(folder.fd)
	}
	f.chain = nil
}

// look returns the zero Entry for a path that is absent, or that a link stands in the way of.
func (f *folders) look(path string) (Entry, error) {
	parent, name, err := f.parentOf(path)
	if isGone(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, err
	}
	return statAt(parent, name)
}

func statAt(parent int, name string) (Entry, error) {
	var stat unix.Stat_t
	for {
		switch err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
		case err == nil:
			return entryOf(&stat), nil
		case isGone(err):
			return Entry{}, nil
		case !errors.Is(err, unix.EINTR):
			return Entry{}, err
		}
	}
}

func openAt(parent int, name string, flags int, mode uint32) (int, error) {
	for {
		if fd, err := unix.Openat(parent, name, flags, mode); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// isGone reports whether an error says that a path is not, or no longer, what it was taken for.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, unix.ESTALE)
}

// isClosed reports whether an error says that a path exists and can't be read, as with a mount that has died.
func isClosed(err error) bool {
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOTCONN) ||
		errors.Is(err, unix.EAGAIN)
}
