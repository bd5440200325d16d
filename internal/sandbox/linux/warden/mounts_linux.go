package warden

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

const (
	readOnly = unix.MOUNT_ATTR_RDONLY
	// unopenable makes a bound /dev/null fail with EACCES, for root too.
	unopenable = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
)

// arrangeMounts works in the calling thread's own mount namespace. It returns the
// inodes that it made read-only, since a job may be renaming things meanwhile.
func arrangeMounts(l *wire.Launch, paths roots, secrets *standIns) ([]int, error) {
	if err := sealAllBut(beneath.Outermost(paths.existing(l.Write, []string{sharedMemory})), paths); err != nil {
		return nil, fmt.Errorf("making the file system read-only: %w", err)
	}
	_, canOverlay := paths[sharedMemory]
	var failures []error
	do := func(path string, with func(target int) error) int {
		inode, err := cover(path, with)
		failures = append(failures, err)
		return inode
	}
	for _, path := range l.Pin {
		do(path, func(target int) error { return bind(target, target, 0) })
	}
	var inodes []int
	for _, path := range l.ReadOnly {
		inodes = append(inodes, do(path, func(target int) error { return bind(target, target, readOnly) }))
	}
	for pair := range slices.Chunk(l.Overlay, 2) {
		if canOverlay {
			do(pair[0], func(target int) error { return overlay(target, pair[1], nil) })
		}
	}
	granted := paths.existing(l.Read, l.Write, l.Sockets)
	for i, path := range slices.Concat(l.Mask, l.Hide) {
		inode := do(path, func(target int) error {
			switch {
			case beneath.IsDir(target):
				return maskFolder(path, target, granted)
			case i < len(l.MaskTexts) && l.MaskTexts[i] != "" && canOverlay:
				return secrets.cover(path, target, l.MaskTexts[i])
			}
			return maskFile(target)
		})
		if i < len(l.MaskInodes) && l.MaskInodes[i] != 0 && l.MaskInodes[i] != inode {
			failures = append(failures, fmt.Errorf("the secret file %s moved as the command was starting", path))
		}
	}
	return inodes, errors.Join(failures...)
}

// cover mounts something on a path, and returns the inode that was there, or zero if none was.
func cover(path string, with func(target int) error) (int, error) {
	var stat unix.Stat_t
	target, err := beneath.Open(path, unix.O_NOFOLLOW)
	if err == nil {
		defer unix.Close(target)
		if err = errors.Join(unix.Fstat(target, &stat), with(target)); err == nil {
			return int(stat.Ino), nil
		}
	}
	if target < 0 && (isAbsent(err) || errors.Is(err, unix.ELOOP)) || errors.Is(err, unix.ENOENT) && wasDeleted(target) {
		return 0, nil
	}
	return 0, fmt.Errorf("covering %s: %w", path, err)
}

func wasDeleted(fd int) bool {
	path, _ := os.Readlink(beneath.Name(fd))
	return strings.HasSuffix(path, " (deleted)")
}

// sealAllBut stops what Landlock doesn't see outside the writable roots: chmod,
// chown, times and extended attributes.
func sealAllBut(writable []string, paths roots) error {
	if slices.Contains(writable, "/") {
		return nil
	}
	var copies []int
	defer func() { wire.CloseAll(copies...) }()
	for _, path := range writable {
		tree, err := copyTree(paths[path])
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		copies = append(copies, tree)
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return err
	}
	for i, path := range writable {
		if err := attach(copies[i], paths[path]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func copyTree(source int) (int, error) {
	return unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func bind(source, target int, attributes uint64) error {
	tree, err := copyTree(source)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if attributes != 0 {
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
			return err
		}
	}
	return attach(tree, target)
}

// overlay covers a file with content. It calls prepare, if set, on the new file first.
func overlay(target int, content string, prepare func(*os.File) error) (err error) {
	// The file keeps its name, on a tmpfs that nobody else sees. Programs such as turbo refuse one that is deleted.
	if err := unix.Mount("tmpfs", sharedMemory, "tmpfs", unix.MS_NODEV|unix.MS_NOSUID, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	defer func() { err = errors.Join(err, unix.Unmount(sharedMemory, unix.MNT_DETACH)) }()
	file, err := os.CreateTemp(sharedMemory, "")
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(file); err != nil {
			return err
		}
	}
	return bind(int(file.Fd()), target, readOnly)
}

// maskFile covers a file with a device, which loaders of .env files pass over. Each
// write to /dev/null would wake those that watch the file, and restart a dev server.
func maskFile(target int) error {
	device, err := unix.Open("/dev/full", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		if device, err = unix.Open(os.DevNull, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
	}
	defer unix.Close(device)
	return bind(device, target, unopenable)
}

// maskFolder covers a folder with one that has only the granted paths below it.
func maskFolder(path string, target int, granted []string) error {
	blind, err := newTmpfs()
	if err != nil {
		return err
	}
	defer unix.Close(blind)
	kept := map[string]int{}
	defer roots(kept).close()
	for _, inner := range beneath.Outermost(beneath.Those(granted, path)) {
		source, err := beneath.Open(inner, 0)
		if err != nil {
			continue
		}
		tree, err := copyTree(source)
		if err == nil {
			kept[inner] = tree
			err = makeMountPoint(beneath.Name(blind)+strings.TrimPrefix(inner, path), beneath.IsDir(source))
		}
		if wire.CloseAll(source); err != nil {
			return err
		}
	}
	err = errors.Join(
		unix.Chmod(beneath.Name(blind), 0o111),
		unix.MountSetattr(blind, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}),
		attach(blind, target),
	)
	for inner, tree := range kept {
		err = errors.Join(err, unix.MoveMount(tree, "", blind, "."+strings.TrimPrefix(inner, path), unix.MOVE_MOUNT_F_EMPTY_PATH))
	}
	return err
}

func newTmpfs() (int, error) {
	context, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID)
}

func makeMountPoint(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o700)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), unix.Mknod(path, unix.S_IFREG|0o600, 0))
}
