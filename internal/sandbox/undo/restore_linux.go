package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// undo moves what is at the path aside and puts back what was there. It works
// from descriptors, since a job could turn any folder on the way into a link.
func (d difference) undo(asideDirs []string) (aside string, err error) {
	folder, aside, err := reach(filepath.Dir(d.path), asideDirs)
	if err != nil {
		return aside, err
	}
	defer unix.Close(folder)
	name := filepath.Base(d.path)
	if unix.Fstatat(folder, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		if aside, err = moveAside(folder, d.path, asideDirs); err != nil {
			return "", err
		}
	}
	return aside, putBack(folder, name, d.was)
}

// reach opens a folder. It makes those that are missing on the way, and moves
// aside a link or file that stands where one was.
func reach(path string, asideDirs []string) (fd int, aside string, err error) {
	if fd, err = beneath.Open(path, unix.O_DIRECTORY); err == nil || path == "/" {
		return fd, "", err
	}
	parent, aside, err := reach(filepath.Dir(path), asideDirs)
	if err != nil {
		return -1, aside, err
	}
	defer unix.Close(parent)
	name := filepath.Base(path)
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if aside, err = moveAside(parent, path, asideDirs); err != nil {
			return -1, "", err
		}
	}
	_ = unix.Mkdirat(parent, name, 0o755)
	fd, err = unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	return fd, aside, err
}

func moveAside(folder int, path string, asideDirs []string) (string, error) {
	makeWritable(folder)
	name := filepath.Base(path)
	if moved, err := unix.Openat(folder, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		makeWritable(moved) // a folder that moves has its .. rewritten
		_ = unix.Close(moved)
	}
	for _, dir := range asideDirs {
		if dir == "" || os.MkdirAll(dir, 0o700) != nil {
			continue
		}
		dir, err := os.MkdirTemp(dir, time.Now().Format("20060102-150405-"))
		if err != nil {
			continue
		}
		aside := filepath.Join(dir, name)
		if err = unix.Renameat(folder, name, unix.AT_FDCWD, aside); errors.Is(err, unix.EXDEV) {
			err = moveAcross(folder, name, aside)
		}
		if err == nil {
			return aside, nil
		}
		_ = os.Remove(aside)
		_ = os.Remove(dir)
	}
	// Under another name it is at least out of use.
	suffix := ".gatekeeper-aside-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	return path + suffix, os.NewSyscallError("rename", unix.Renameat(folder, name, folder, name+suffix))
}

// makeWritable takes back a chmod by which a command would keep its change in place.
func makeWritable(folder int) {
	var stat unix.Stat_t
	if unix.Fstat(folder, &stat) == nil && stat.Mode&0o700 != 0o700 {
		_ = unix.Chmod(beneath.Name(folder), stat.Mode&0o7777|0o700)
	}
}

// unseal takes back a chmod by which a command would keep its change out of sight.
func unseal(folder string) {
	if folder != "/" {
		unseal(filepath.Dir(folder))
	}
	if fd, err := beneath.Open(folder, unix.O_DIRECTORY); err == nil {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&0o100 == 0 {
			makeWritable(fd)
		}
		_ = unix.Close(fd)
	}
}

// moveAcross moves a link or a regular file to another file system.
func moveAcross(folder int, name, aside string) error {
	if target, err := os.Readlink(beneath.Name(folder) + "/" + name); err == nil {
		if err := os.Symlink(target, aside); err != nil {
			return err
		}
		return unix.Unlinkat(folder, name, 0)
	}
	source, err := openAt(folder, name, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if info, err := source.Stat(); err != nil || !info.Mode().IsRegular() {
		return unix.EXDEV
	}
	copied, err := os.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = errors.Join(err, copied.Close()); err != nil {
		return err
	}
	return unix.Unlinkat(folder, name, 0)
}

func putBack(folder int, name string, was *node) error {
	if was == nil {
		return nil
	}
	makeWritable(folder)
	mode := uint32(was.stat.Mode & 0o777)
	switch {
	case was.is(unix.S_IFDIR):
		if err := unix.Mkdirat(folder, name, mode); err != nil {
			return err
		}
		dir, err := openAt(folder, name, unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		for name, child := range was.children {
			err = errors.Join(err, putBack(int(dir.Fd()), name, child))
		}
		return errors.Join(err, dir.Close())
	case !was.kept:
		return fmt.Errorf("no copy of the old %s was kept", strings.ToValidUTF8(name, "?"))
	case was.is(unix.S_IFLNK):
		return unix.Symlinkat(string(was.data), folder, name)
	}
	file, err := openAt(folder, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.Write(was.data)
	_ = file.Chown(int(was.stat.Uid), int(was.stat.Gid)) // matters to root alone
	return errors.Join(err, file.Chmod(os.FileMode(mode)), file.Close())
}
