package egress

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// tunnel answers CONNECT.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	var serve func(client *Tunnel)
	if name, ok := strings.CutSuffix(r.URL.Hostname(), ServiceDomain); ok {
		service := p.config.Services[name]
		if service == nil || !p.hasToken(r) {
			http.Error(w, "gatekeeper: this command was not lent "+name, http.StatusForbidden)
			return
		}
		serve = func(client *Tunnel) { service(p.ctx, client) }
	} else if way, err := p.route(p.ctx, "https", r.URL.Host); err != nil {
		p.fail(w, err)
		return
	} else if p.opens(way.target) {
		serve = func(client *Tunnel) { p.config.Opener.ServeConn(p.ctx, client, Way{way.target, way}) }
	} else {
		// The request's own context would end when a client that has sent all it has closes its side.
		server, err := way.dial(p.ctx)
		if err != nil {
			p.fail(w, err)
			return
		}
		defer server.Close()
		defer context.AfterFunc(p.ctx, func() { server.Close() })()
		serve = func(client *Tunnel) { splice(client, server) }
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(p.ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		serve(newTunnel(conn, buffered.Reader))
	}
}

// hasToken guards the services. With no network namespace the proxy listens on the
// machine's own loopback, where other users could ask it for a password.
func (p *Proxy) hasToken(r *http.Request) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(basicAuth(proxyUser, p.token))) == 1
}

// splice copies both ways until both have ended. One side's end of input is
// passed on as such: git and ssh still expect an answer after it.
func splice(a, b net.Conn) {
	pump := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			a.Close()
			b.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(a, b)
	}()
	pump(b, a)
	<-done
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// A Tunnel is a connection past its CONNECT.
type Tunnel struct {
	net.Conn
	early []byte // what was read along with the header
}

func newTunnel(conn net.Conn, reader *bufio.Reader) *Tunnel {
	early, _ := reader.Peek(reader.Buffered())
	return &Tunnel{Conn: conn, early: early}
}

func (t *Tunnel) Read(buffer []byte) (int, error) {
	if len(t.early) == 0 {
		return t.Conn.Read(buffer)
	}
	n := copy(buffer, t.early)
	t.early = t.early[n:]
	return n, nil
}

// CloseWrite tells the other end that nothing more will be sent.
func (t *Tunnel) CloseWrite() error { return closeWrite(t.Conn) }

// Relay joins the tunnel to a program's input and output, until the other end closes it.
func (t *Tunnel) Relay(in io.Reader, out io.Writer) error {
	go func() {
		_, _ = io.Copy(t.Conn, in)
		_ = t.CloseWrite()
	}()
	_, err := io.Copy(out, t)
	return err
}

// Dial opens a tunnel from inside the sandbox, through the proxy that env names.
func Dial(ctx context.Context, env []string, hostPort string) (*Tunnel, error) {
	address, err := url.Parse(environ.Get(env, proxyVariable))
	if err != nil || address.Host == "" {
		return nil, errors.New(proxyVariable + " is not set: this only works in a command that gatekeeper runs")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.Host)
	if err != nil {
		return nil, err
	}
	return requestTunnel(ctx, conn, address.User, hostPort)
}

// requestTunnel sends CONNECT on conn, which it closes if that fails.
func requestTunnel(ctx context.Context, conn net.Conn, login *url.Userinfo, hostPort string) (tunnel *Tunnel, err error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer func() {
		if !stop() {
			tunnel, err = nil, ctx.Err()
		}
		if err != nil {
			conn.Close()
		}
	}()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(login.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		explanation, _ := bufio.NewReader(io.LimitReader(response.Body, 300)).ReadString('\n')
		return nil, errors.New(strings.TrimSuffix(response.Status+": "+strings.TrimSpace(explanation), ": "))
	}
	return newTunnel(conn, reader), nil
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
