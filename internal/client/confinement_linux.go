package client

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// Confinement describes what holds a process in: its namespaces, root folder,
// groups, capabilities, seccomp filters and security label. Two processes with
// the same description can stand in for each other. Pid 0 is this process.
//
// A Landlock domain doesn't show in /proc, but a process inside one can't read
// the links of a process outside it, so there the call fails.
func Confinement(pid int) (string, error) {
	path := "/proc/self"
	if pid != 0 {
		path = "/proc/" + strconv.Itoa(pid)
	}
	description, err := describeProcess(path)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	return string(description), nil
}

func describeProcess(path string) ([]byte, error) {
	dir, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	var description []byte
	buffer := make([]byte, 8192)
	for _, link := range [...]string{"ns/mnt", "ns/net", "ns/pid", "ns/user", "root"} {
		n, err := unix.Readlinkat(dir, link, buffer)
		// A kernel may be built without any namespace but that of mounts.
		if errors.Is(err, unix.ENOENT) && link != "ns/mnt" {
			continue
		}
		if err != nil {
			return nil, err
		}
		description = append(append(description, buffer[:n]...), '\n')
	}
	status, err := readAt(dir, "status", buffer)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(status) {
		switch name, _, _ := bytes.Cut(line, []byte(":")); string(name) {
		case "Uid", "Gid", "Groups", "CapEff", "CapBnd", "NoNewPrivs", "Seccomp", "Seccomp_filters":
			description = append(description, line...)
		}
	}
	// There is no label without a security module.
	label, _ := readAt(dir, "attr/current", buffer)
	return append(description, label...), nil
}

// readAt reads a file of /proc, which gives all that fits in one read.
func readAt(dir int, name string, buffer []byte) ([]byte, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for {
		n, err := unix.Pread(fd, buffer, 0)
		if err != nil {
			return nil, err
		}
		if n < len(buffer) {
			return buffer[:n], nil
		}
		buffer = make([]byte, 4*len(buffer))
	}
}
