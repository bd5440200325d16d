package warden

import (
	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// pinSealed holds on to each file that a read-only mount covers. The mount goes
// when someone outside replaces the file, and its inode's number could then pass
// to the new one.
func (t *tree) pinSealed(paths []string, inodes []int) {
	t.sealed = map[string]int{}
	for i, inode := range inodes {
		var stat unix.Stat_t
		if fd, err := beneath.Open(paths[i], unix.O_NOFOLLOW); err == nil && unix.Fstat(fd, &stat) == nil && int(stat.Ino) == inode {
			t.sealed[paths[i]] = fd
		} else if err == nil {
			wire.CloseAll(fd)
		}
	}
}

func (t *tree) unpinSealed() {
	for _, fd := range t.sealed {
		wire.CloseAll(fd)
	}
}

func (t *tree) evidence() (evidence wire.Evidence) {
	if t.broker != nil {
		evidence = t.broker.Evidence()
	}
	for path, fd := range t.sealed {
		var then, now unix.Stat_t
		if unix.Fstat(fd, &then) != nil || unix.Lstat(path, &now) != nil || then.Dev != now.Dev || then.Ino != now.Ino {
			continue
		}
		// A second name of a file would be a way round its mount.
		if now.Mode&unix.S_IFMT == unix.S_IFDIR || now.Nlink == 1 {
			evidence.Sealed = append(evidence.Sealed, path)
		}
	}
	return evidence
}
