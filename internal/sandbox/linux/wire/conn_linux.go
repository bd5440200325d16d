package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 4
	maxSize    = 16 << 20
	// MaxFiles is how many descriptors one message can carry.
	MaxFiles = 200
)

// A Conn is one end of a socket pair. Any goroutine may send; one may receive.
//
// It uses sendmsg, recvmsg, read and write alone, because agents' own sandboxes
// refuse the socket calls that package net would make.
type Conn struct {
	file    *os.File
	raw     syscall.RawConn
	sending sync.Mutex
	control []byte
}

// Pair returns a Conn, and the descriptor of its other end.
func Pair() (*Conn, int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, -1, os.NewSyscallError("socketpair", err)
	}
	return Adopt(fds[0]), fds[1], nil
}

// Adopt makes a Conn of the other end of a Pair.
func Adopt(fd int) *Conn {
	unix.CloseOnExec(fd)
	file := os.NewFile(uintptr(fd), "sandbox helper")
	raw, _ := file.SyscallConn() // fails for a nil file only
	return &Conn{file: file, raw: raw, control: make([]byte, unix.CmsgSpace(4*MaxFiles))}
}

// Close ends the connection, and interrupts Receive.
func (c *Conn) Close() { _ = c.file.Close() }

// HungUp reports whether the other end has gone, though its messages may still be unread.
func (c *Conn) HungUp() bool {
	events := []unix.PollFd{{}}
	err := c.raw.Control(func(fd uintptr) {
		events[0].Fd = int32(fd)
		_, _ = unix.Poll(events, 0)
	})
	return err != nil || events[0].Revents != 0
}

// Send writes one message.
func (c *Conn) Send(m *Message) error {
	data := encode(make([]byte, headerSize, 64), m)
	binary.LittleEndian.PutUint32(data, uint32(len(data)-headerSize))
	var rights []byte
	if len(m.Files) > 0 {
		rights = unix.UnixRights(m.Files...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	var sent int
	var failure error
	err := c.raw.Write(func(fd uintptr) bool {
		sent, failure = unix.SendmsgN(int(fd), data, rights, nil, unix.MSG_NOSIGNAL)
		return failure != unix.EAGAIN
	})
	if err = errors.Join(err, failure); err == nil && sent < len(data) {
		_, err = c.file.Write(data[sent:])
	}
	return err
}

// Receive reads one message. It returns io.EOF once the other end has gone.
func (c *Conn) Receive() (*Message, error) {
	var header [headerSize]byte
	var n, controlSize int
	var failure error
	err := c.raw.Read(func(fd uintptr) bool {
		n, controlSize, _, _, failure = unix.Recvmsg(int(fd), header[:], c.control, unix.MSG_CMSG_CLOEXEC)
		return failure != unix.EAGAIN
	})
	if err = errors.Join(err, failure); err != nil {
		return nil, err
	}
	var files []int
	if parts, _ := unix.ParseSocketControlMessage(c.control[:controlSize]); len(parts) > 0 {
		files, _ = unix.ParseUnixRights(&parts[0])
	}
	m, err := c.receiveRest(header[:], n)
	if err != nil {
		CloseAll(files...)
		return nil, err
	}
	m.Files = files
	return m, nil
}

func (c *Conn) receiveRest(header []byte, have int) (*Message, error) {
	if _, err := io.ReadFull(c.file, header[have:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header)
	if size > maxSize {
		return nil, errors.New("oversized message")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(c.file, data); err != nil {
		return nil, err
	}
	return decode(data)
}

// CloseAll closes descriptors, skipping negative ones.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}
