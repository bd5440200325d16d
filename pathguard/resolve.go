package pathguard

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's own limit.
const maxLinks = 40

// Resolve returns the path that a process in the folder dir reaches by opening
// name: absolute, with every link followed and each .. taken where the kernel
// takes it. What doesn't exist yet is kept as written, so a dangling link
// resolves to the file that a write would create.
//
// /proc/self is that process and not the caller: its root and cwd are followed,
// and its descriptors come back as /dev/fd/N. A loop, an overlong path and a
// path through a descriptor are errors.
func Resolve(dir, name string) (string, error) {
	return resolve(dir, name, true)
}

// ResolveParent is Resolve for programs that act on a link itself, as rm and mv
// do. It leaves the last component unfollowed, unless a slash comes after it.
func ResolveParent(dir, name string) (string, error) {
	return resolve(dir, name, false)
}

func resolve(dir, name string, followLast bool) (string, error) {
	if !filepath.IsAbs(dir) && !filepath.IsAbs(name) {
		return "", fmt.Errorf("resolve %q: the folder %q is not absolute", name, dir)
	}
	path := name
	if !filepath.IsAbs(name) {
		path = dir + "/" + name
	}
	if plainPath(path) {
		return filepath.Clean(path), nil
	}
	resolved, err := walk(dir, path, followLast, readLink)
	if err != nil {
		return "", fmt.Errorf("resolve %q: %w", name, err)
	}
	return resolved, nil
}

// A linkReader returns the target of the link at path, or "" if there is none.
type linkReader func(path string) (target string, err error)

func readLink(path string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlink(path, buffer[:])
	switch {
	case err == nil:
		return string(buffer[:n]), nil
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES):
		return "", nil
	}
	// Links can lead deeper than a system call can name. Guessing "no link"
	// there would let the rest of the path go anywhere.
	return "", err
}

// walk resolves the absolute path rest, one component at a time.
func walk(cwd, rest string, followLast bool, read linkReader) (string, error) {
	if strings.Contains(rest, "\x00") {
		return "", errors.New("it holds a NUL byte")
	}
	done := make([]byte, 0, 256)
	for links := 0; rest != ""; {
		component, after, more := strings.Cut(rest, "/")
		rest = after
		if component == "" || component == "." {
			continue
		}
		if opaque(string(done[:min(len(done), 64)]), component) {
			return "", fmt.Errorf("where %s leads is only known at run time", string(done))
		}
		parent := len(done)
		if component == ".." {
			for parent > 0 && done[parent-1] != '/' {
				parent--
			}
			done = done[:max(parent-1, 0)]
			continue
		}
		done = append(append(done, '/'), component...)
		if !more && !followLast {
			break
		}
		target, err := linkAt(string(done), cwd, read)
		if err != nil {
			return "", err
		}
		if target == "" {
			continue
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		done = done[:parent]
		if target[0] == '/' {
			done = done[:0]
		}
		if rest = target; more {
			rest += "/" + after
		}
	}
	if len(done) == 0 {
		return "/", nil
	}
	return string(done), nil
}

// linkAt is read, but for the links whose target depends on who follows them.
func linkAt(path, cwd string, read linkReader) (string, error) {
	switch path {
	case "/dev/fd":
		return "", nil
	case "/dev/stdin":
		return "/dev/fd/0", nil
	case "/dev/stdout":
		return "/dev/fd/1", nil
	case "/dev/stderr":
		return "/dev/fd/2", nil
	case "/proc/thread-self":
		return "/proc/self/task/self", nil
	}
	if strings.HasPrefix(path, "/dev/fd/") {
		return "", nil
	}
	process, file, ok := processFile(path)
	switch {
	case !ok:
		return read(path)
	case process != "self":
		return "", nil
	case file == "root":
		return "/", nil
	case file == "cwd" && !filepath.IsAbs(cwd):
		return "", errors.New("the working directory is not known")
	case file == "cwd":
		return cwd, nil
	case strings.HasPrefix(file, "fd/"):
		return "/dev/" + file, nil
	}
	return "", nil
}

// opaque reports whether the step from dir to component depends on a descriptor,
// or on another process's view of the files.
func opaque(dir, component string) bool {
	if strings.HasPrefix(dir, "/dev/fd") {
		return strings.HasPrefix(dir, "/dev/fd/") || dir == "/dev/fd" && component == ".."
	}
	_, file, ok := processFile(dir)
	return ok && component == ".." && throughProcess(file)
}

// throughProcess reports whether file, in a process's folder, lies behind one of its links.
func throughProcess(file string) bool {
	first, _, below := strings.Cut(file, "/")
	return first == "root" || first == "cwd" || below && (first == "fd" || first == "map_files")
}

// processFile splits /proc/PID/file and /proc/PID/task/TID/file.
func processFile(path string) (process, file string, ok bool) {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return "", "", false
	}
	process, file, _ = strings.Cut(rest, "/")
	if process != "self" && strings.Trim(process, "0123456789") != "" {
		return "", "", false
	}
	if thread, ok := strings.CutPrefix(file, "task/"); ok {
		_, file, _ = strings.Cut(thread, "/")
	}
	return process, file, true
}

// parentOf is filepath.Dir for a clean path, and "" above the root.
func parentOf(path string) string {
	switch i := strings.LastIndexByte(path, '/'); {
	case i > 0:
		return path[:i]
	case i == 0 && len(path) > 1:
		return "/"
	}
	return ""
}
