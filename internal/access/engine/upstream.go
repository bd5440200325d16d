package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

const defaultDockerHost = "unix:///var/run/docker.sock"

func dockerFolder(user *outside.User) string { return user.FirstPath("$DOCKER_CONFIG", "~/.docker") }

// dockerHost returns the address that the user's docker would use.
func dockerHost(user *outside.User) (string, error) {
	if host := user.Getenv("DOCKER_HOST"); host != "" {
		return host, nil
	}
	var config struct{ CurrentContext string }
	_ = json.Unmarshal([]byte(user.ReadFile(filepath.Join(dockerFolder(user), "config.json"))), &config)
	name := cmp.Or(user.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default")
	if name == "default" {
		return defaultDockerHost, nil
	}
	var meta struct {
		Endpoints map[string]struct{ Host string }
	}
	file := filepath.Join(dockerFolder(user), "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json")
	if json.Unmarshal([]byte(user.ReadFile(file)), &meta) != nil || meta.Endpoints["docker"].Host == "" {
		return "", fmt.Errorf("the docker context %q is missing, or names no engine", name)
	}
	return meta.Endpoints["docker"].Host, nil
}

func dockerDialer(user *outside.User) dialer {
	return func(ctx context.Context) (net.Conn, error) {
		host, err := dockerHost(user)
		if err != nil {
			return nil, err
		}
		return dialHost(ctx, user, "docker", host)
	}
}

func podmanDialer(user *outside.User, local *podmanService) dialer {
	return func(ctx context.Context) (net.Conn, error) {
		if user.Getenv("CONTAINER_CONNECTION") != "" {
			return dialThrough(user, "podman")
		}
		if host := user.Getenv("CONTAINER_HOST"); host != "" {
			return dialHost(ctx, user, "podman", host)
		}
		return local.dial(ctx)
	}
}

func dialHost(ctx context.Context, user *outside.User, client, host string) (net.Conn, error) {
	if socket, ok := strings.CutPrefix(host, "unix:"); ok {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Clean(socket))
	}
	return dialThrough(user, client)
}

// dialThrough has the user's own client carry the connection, since it knows their ssh and TLS settings.
func dialThrough(user *outside.User, client string) (net.Conn, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	defer far.Close()
	conn := &carriedConn{ended: make(chan struct{})}
	if conn.Conn, err = net.FileConn(near); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	conn.cancel = cancel
	cmd := user.Command(ctx, client, "system", "dial-stdio")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = far, far, &conn.complaint
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		close(conn.ended)
	}()
	return conn, nil
}

func socketPair() (near, far *os.File, err error) {
	// No other command may start while the pair could still be inherited.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "engine"), os.NewFile(uintptr(fds[1]), "client"), nil
}

// A carriedConn ends its program when it is closed, and fails with that program's complaint.
type carriedConn struct {
	net.Conn
	cancel    func()
	ended     chan struct{}
	complaint bytes.Buffer
}

func (c *carriedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if err != nil {
		c.cancel()
		if <-c.ended; c.complaint.Len() > 0 {
			err = fmt.Errorf("%.300s", bytes.TrimSpace(c.complaint.Bytes()))
		}
	}
	return n, err
}

func (c *carriedConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}
