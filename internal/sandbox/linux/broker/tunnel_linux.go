package broker

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	dnsPort = 53
	// tunnelPatience outlasts the proxy's own, and a person's answer to it.
	tunnelPatience = 5 * 60
	maxReply       = 4096
)

// tunnel connects the caller's socket to the command's proxy, and asks that for the
// address. The caller then talks to the far end as if directly, and the proxy has made every check.
func (b *Broker) tunnel(c *call, s socket, host []byte, port int) error {
	err := connectLocal(s, b.Proxy)
	if errors.Is(err, unix.EINPROGRESS) {
		err = c.await(s.fd, unix.POLLOUT)
	}
	if err != nil {
		return err
	}
	request := "CONNECT " + spell(host) + ":" + strconv.Itoa(port) + " HTTP/1.1\r\nHost: gatekeeper\r\n\r\n"
	if _, err = unix.SendmsgN(s.fd, []byte(request), nil, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT); err == nil {
		err = c.awaitReply(s.fd)
	}
	if err != nil {
		_ = connectRaw(s.fd, make([]byte, unix.SizeofSockaddrInet4)) // AF_UNSPEC disconnects
	}
	return err
}

// awaitReply reads a byte at a time, since what follows the reply is the server's greeting.
func (c *call) awaitReply(fd int) error {
	var reply []byte
	for next := make([]byte, 1); !strings.HasSuffix(string(reply), "\r\n\r\n"); {
		switch n, _, err := unix.Recvfrom(fd, next, unix.MSG_DONTWAIT); {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			if err := c.await(fd, unix.POLLIN); err != nil {
				return err
			}
		case err != nil, n == 0, len(reply) == maxReply:
			return unix.ECONNREFUSED
		default:
			reply = append(reply, next[0])
		}
	}
	switch _, status, _ := strings.Cut(string(reply), " "); {
	case strings.HasPrefix(status, "200"):
		return nil
	case strings.HasPrefix(status, "403"):
		return unix.ENETUNREACH
	}
	return unix.ECONNREFUSED
}

// await gives up once the caller has been killed.
func (c *call) await(fd int, event int16) error {
	for range tunnelPatience {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, 1000); n > 0 {
			return nil
		}
		if err := c.stillWaiting(); err != nil {
			return err
		}
	}
	return unix.ETIMEDOUT
}

// spell writes an address of 4 or 16 bytes as a URL has it.
func spell(host []byte) string {
	var parts []string
	if len(host) == 4 {
		for _, part := range host {
			parts = append(parts, strconv.Itoa(int(part)))
		}
		return strings.Join(parts, ".")
	}
	for ; len(host) > 0; host = host[2:] {
		parts = append(parts, strconv.FormatUint(uint64(binary.BigEndian.Uint16(host)), 16))
	}
	return "[" + strings.Join(parts, ":") + "]"
}

func connectLocal(s socket, port int) error {
	if s.family == unix.AF_INET6 {
		return unix.Connect(s.fd, &unix.SockaddrInet6{Port: port, Addr: [16]byte{10: 0xff, 11: 0xff, 12: 127, 15: 1}})
	}
	return unix.Connect(s.fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
}
