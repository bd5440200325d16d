package pathguard

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// readEntries reads at least limit entries, if there are so many. An os.File would
// double the system calls, which a search of hundreds of folders feels.
func readEntries(dir string, limit int) ([]listingEntry, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var buffer [8192]byte
	entries := []listingEntry{}
	for len(entries) < limit {
		n, err := unix.Getdents(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return entries, err
		}
		// The layout of struct linux_dirent64.
		const lengthAt, typeAt, nameAt = 16, 18, 19
		records := string(buffer[:n])
		entries = slices.Grow(entries, n/32)
		for at := 0; at < n; at += int(binary.NativeEndian.Uint16(buffer[at+lengthAt:])) {
			if name, _, _ := strings.Cut(records[at+nameAt:], "\x00"); name != "." && name != ".." {
				entries = append(entries, listingEntry{name, entryKind(fd, name, records[at+typeAt])})
			}
		}
	}
	return entries, nil
}

func entryKind(dir int, name string, reported uint8) fs.FileMode {
	var st unix.Stat_t
	// Some file systems leave the type out.
	if reported == unix.DT_UNKNOWN && unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		reported = uint8(st.Mode & unix.S_IFMT >> 12)
	}
	switch reported {
	case unix.DT_REG:
		return 0
	case unix.DT_DIR:
		return fs.ModeDir
	case unix.DT_LNK:
		return fs.ModeSymlink
	}
	return fs.ModeIrregular
}
