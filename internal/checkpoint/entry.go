package checkpoint

import (
	"crypto/sha256"
	"time"

	"golang.org/x/sys/unix"
)

type digest [sha256.Size]byte

// An Omission says why a path's content is not held.
type Omission uint8

// The reasons for leaving something out. They are stored, so their numbers stay.
const (
	Held Omission = iota
	Generated
	TooLarge
	NoRoom
	Unreadable
	TooMany
)

func (o Omission) String() string {
	switch o {
	case Held:
		return ""
	case Generated:
		return "a dependency or build folder"
	case TooLarge:
		return "larger than checkpoints.max_file"
	case NoRoom:
		return "no room within checkpoints.size, or on the disk"
	case Unreadable:
		return "not readable"
	}
	return "too many files, or too deep"
}

type flags uint8

const (
	// chunked content names a list of chunks, and not the bytes themselves.
	chunked flags = 1 << iota
	// racy times don't prove that nothing has changed, so the next walk reads the file or lists the folder.
	racy
	// linked files have other names, under which they can change unreported.
	linked
	// unlisted folders may hold more than the mirror knows. What turns up in them is not new, and no undo removes it.
	unlisted
	// unsteady files changed while they were being read.
	unsteady
)

// An Entry is the state of one path. The zero Entry is an absent path. Sockets, pipes and devices count as absent.
type Entry struct {
	// Mode holds the type and the permissions, as stat gives them.
	Mode    uint32
	LeftOut Omission
	flags   flags
	// Size is that of a file, or of a link's text.
	Size     int64
	uid, gid uint32

	content           digest
	modified, changed int64 // mtime and ctime, in nanoseconds
	inode             uint64
}

// Exists reports whether there is a file, folder or link.
func (e Entry) Exists() bool { return e.Mode != 0 }

// IsDir reports whether there is a folder.
func (e Entry) IsDir() bool { return e.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsLink reports whether there is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode&unix.S_IFMT == unix.S_IFLNK }

// IsFile reports whether there is a regular file.
func (e Entry) IsFile() bool { return e.Mode&unix.S_IFMT == unix.S_IFREG }

// Unsteady reports whether the file changed while it was being read, so that what is held may be torn.
func (e Entry) Unsteady() bool { return e.flags&unsteady != 0 }

func (e Entry) hasContent() bool { return e.Exists() && !e.IsDir() && e.LeftOut == Held }

// opened reports whether the mirror knows what lies in the folder, or knew it before it became unreadable.
func (e Entry) opened() bool { return e.IsDir() && (e.LeftOut == Held || e.LeftOut == Unreadable) }

// blind reports whether the folder may hold names that the mirror has never seen.
func (e Entry) blind() bool { return e.flags&unlisted != 0 || e.IsDir() && e.LeftOut != Held }

func entryOf(stat *unix.Stat_t) Entry {
	e := Entry{
		Mode: uint32(stat.Mode), uid: stat.Uid, gid: stat.Gid, //nolint:unconvert // narrower on macOS
		modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano(), inode: stat.Ino,
	}
	switch {
	case e.IsDir():
	case e.IsFile() || e.IsLink():
		e.Size = stat.Size
		if stat.Nlink > 1 {
			e.flags |= linked
		}
	default:
		return Entry{}
	}
	return e
}

// sameFile reports whether stat gives no sign that the content differs.
func (e Entry) sameFile(other Entry) bool {
	return e.Size == other.Size && e.modified == other.modified && e.inode == other.inode
}

func (e Entry) sameStat(other Entry) bool {
	return e.Mode == other.Mode && e.changed == other.changed && e.sameFile(other)
}

// same reports whether a user would find no difference.
func (e Entry) same(other Entry) bool {
	switch {
	case e.Mode != other.Mode:
		return false
	case !e.Exists() || e.IsDir():
		return true
	case e.LeftOut == Held && other.LeftOut == Held:
		return e.content == other.content && e.Size == other.Size
	}
	return e.sameFile(other)
}

// markIfRacy notes that the path could change again, after the time at which it was looked at, and keep its times.
func (e *Entry) markIfRacy(lookedAt time.Time) {
	tick := 20 * time.Millisecond
	if e.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if e.changed > lookedAt.Add(-tick).UnixNano() {
		e.flags |= racy
	}
}

// A Change is one path's passage from one state to another.
type Change struct {
	// Path is relative to the workspace, which is ".". In a git folder outside the workspace it is absolute.
	Path          string
	Before, After Entry
	// step is 0 where only the mirror learnt something, and nothing changed for the user.
	step int64
}
