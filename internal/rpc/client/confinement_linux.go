package client

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

// Confinement describes what holds a process in: its namespaces, root folder,
// groups, capabilities, seccomp filters, security label and limits on time and size. Two processes with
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
	for _, resource := range [...]uintptr{syscall.RLIMIT_CPU, syscall.RLIMIT_FSIZE, syscall.RLIMIT_DATA, syscall.RLIMIT_AS} {
		var limit syscall.Rlimit
		if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRLIMIT64, uintptr(pid), resource, 0, uintptr(unsafe.Pointer(&limit)), 0, 0); errno != 0 {
			err = errno
		}
		description = strconv.AppendUint(append(description, ' '), limit.Cur, 10)
	}
	if err != nil {
		return "", failure{"reading " + path, err}
	}
	return string(description), nil
}

func describeProcess(path string) ([]byte, error) {
	var description []byte
	buffer := make([]byte, 4096)
	for _, link := range [...]string{"ns/mnt", "ns/net", "ns/pid", "ns/user", "root"} {
		n, err := syscall.Readlink(path+"/"+link, buffer)
		// A kernel may be built without any namespace but that of mounts.
		if errors.Is(err, syscall.ENOENT) && link != "ns/mnt" {
			continue
		}
		if err != nil {
			return nil, err
		}
		description = append(append(description, buffer[:n]...), '\n')
	}
	status, err := readProc(path+"/status", buffer)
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
	label, _ := readProc(path+"/attr/current", buffer)
	return append(description, label...), nil
}

// readProc reads a file of /proc, which gives all that fits in one read.
func readProc(path string, buffer []byte) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	for {
		n, err := syscall.Pread(fd, buffer, 0)
		if err != nil {
			return nil, err
		}
		if n < len(buffer) {
			return buffer[:n], nil
		}
		buffer = make([]byte, 4*len(buffer))
	}
}
