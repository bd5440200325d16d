package broker

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/procfs"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// connectUnix goes by who listens and not by where the socket lies, because
// ssh-agent's and tmux's lie in the same /tmp as a test's own.
func (b *Broker) connectUnix(c *call, s socket, address []byte) error {
	name := string(address[2:])
	if name == "" {
		return unix.EINVAL
	}
	if name[0] == 0 {
		if !b.servesSocket(func(l procfs.UnixListener) bool { return l.Name == name }) {
			return unix.ECONNREFUSED
		}
		return connectRaw(s.fd, address)
	}
	name, _, _ = strings.Cut(name, "\x00")
	file, err := c.open(unix.AT_FDCWD, name, true)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	var stat unix.Statx_t
	if err := unix.Statx(file, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &stat); err != nil {
		return err
	}
	id := FileID{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}
	if !slices.Contains(b.Sockets, id) && !b.servesSocket(func(l procfs.UnixListener) bool {
		return l.File == uint32(id.Inode) && (l.Device == id.Device || c.mountHasDevice(stat.Mnt_id, l.Device))
	}) {
		path, _ := os.Readlink(beneath.Name(file))
		b.Refused(wire.RefusedSocket, path)
		// Programs take this for a stale socket, which is what it most often is.
		return unix.ECONNREFUSED
	}
	return unix.Connect(s.fd, &unix.SockaddrUnix{Name: beneath.Name(file)})
}

func (b *Broker) servesSocket(match func(procfs.UnixListener) bool) bool {
	listeners, _ := procfs.UnixListeners()
	return slices.ContainsFunc(listeners, func(l procfs.UnixListener) bool {
		return match(l) && (b.Namespaces || b.holds(l.Inode))
	})
}

// mountHasDevice serves btrfs and overlayfs, where stat reports another device
// than the file system's own.
func (c *call) mountHasDevice(mount, device uint64) bool {
	for line := range strings.Lines(string(procfs.Read(c.proc("mountinfo")))) {
		var id, parent uint64
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%d %d %d:%d", &id, &parent, &major, &minor); err == nil && id == mount {
			return unix.Mkdev(major, minor) == device
		}
	}
	return false
}
