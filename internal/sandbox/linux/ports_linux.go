package linux

import (
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

func loopbacks(port int) []string {
	return []string{"127.0.0.1:" + strconv.Itoa(port), "[::1]:" + strconv.Itoa(port)}
}

// adoptListener takes over a listening socket.
func adoptListener(fd int) (net.Listener, error) {
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// relayHostPort joins a listener inside the sandbox to a service on the machine's loopback.
func (c *command) relayHostPort(fd, port int) {
	listener, err := adoptListener(fd)
	if err != nil {
		return
	}
	c.atEnd(func() { _ = listener.Close() })
	go relay(listener, c.ended, func() (conn net.Conn) {
		for _, address := range loopbacks(port) {
			if conn, err := net.DialTimeout("tcp", address, 10*time.Second); err == nil {
				return conn
			}
		}
		return nil
	})
}

// answerKnock says whether a connection to a port that was not granted may go
// through. Where nothing of the user's listens, there is nothing to ask.
func (c *command) answerKnock(port int) {
	_, listening := brokerRefusal(&wire.Message{Number: wire.RefusedPort, Text: strconv.Itoa(port)})
	yes := listening && c.spec.AskPort != nil && c.spec.AskPort(port)
	c.tell(&wire.Message{Kind: wire.Admit, Number: port, Flag: yes})
}

// publish opens on the machine's loopback the ports that the command listens on,
// so that the user's browser reaches them. One that is taken is tried again next time.
func (c *command) publish(ports []int) {
	for port, listeners := range c.published {
		if !slices.Contains(ports, port) {
			for _, listener := range listeners {
				_ = listener.Close()
			}
			delete(c.published, port)
		}
	}
	for _, port := range ports {
		if len(c.published[port]) > 0 {
			continue
		}
		for _, address := range loopbacks(port) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				break // ::1 alone would take the name localhost from the port's owner
			}
			c.published[port] = append(c.published[port], listener)
			go relay(listener, c.ended, func() net.Conn { return c.dialInside(port) })
		}
	}
}

func (c *command) dialInside(port int) net.Conn {
	answer := c.ask(&wire.Message{Kind: wire.Dial, Number: port})
	if answer == nil || len(answer.Files) == 0 {
		return nil
	}
	file := os.NewFile(uintptr(answer.Files[0]), "connection")
	defer file.Close()
	conn, _ := net.FileConn(file)
	return conn
}

// relay serves until the listener is closed. Connections get a moment to drain once ended is.
func relay(listener net.Listener, ended <-chan struct{}, dial func() net.Conn) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			if far := dial(); far != nil {
				defer far.Close()
				join(near, far, ended)
			}
		}()
	}
}

func join(a, b net.Conn, ended <-chan struct{}) {
	var copying sync.WaitGroup
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		copying.Go(func() {
			_, _ = io.Copy(pair[0], pair[1])
			if tcp, ok := pair[0].(*net.TCPConn); ok {
				_ = tcp.CloseWrite()
			}
		})
	}
	done := make(chan struct{})
	go func() { copying.Wait(); close(done) }()
	select {
	case <-done:
	case <-ended:
		deadline := time.Now().Add(time.Second)
		_, _ = a.SetDeadline(deadline), b.SetDeadline(deadline)
		<-done
	}
}
