package egress

import (
	"context"
	"net"
	"net/http"
)

// An Opener reads the requests to some of the granted hosts, where the proxy would pass bytes along.
type Opener interface {
	Opens(Target) bool
	// ServeConn takes a connection past its CONNECT, and ServeRequest a request that came without one.
	ServeConn(context.Context, net.Conn, Way)
	ServeRequest(http.ResponseWriter, *http.Request, Way)
}

// A Way leads to a target that has passed the proxy's checks, and nowhere else.
type Way struct {
	Target Target
	route  *route
}

// Through sends requests along the way. The transport must come from NewTransport.
func (w Way) Through(transport *http.Transport) http.RoundTripper { return routed{w.route, transport} }

type routed struct {
	route     *route
	transport *http.Transport
}

func (r routed) RoundTrip(request *http.Request) (*http.Response, error) {
	return r.transport.RoundTrip(request.WithContext(context.WithValue(request.Context(), routeKey{}, r.route)))
}

func (p *Proxy) opens(t Target) bool { return p.config.Opener != nil && p.config.Opener.Opens(t) }

// Detour gives the opener the connections to a port of this machine, for which programs ask no proxy.
// It returns the port on 127.0.0.1 to which the sandbox must send them.
func (p *Proxy) Detour(t Target) (port int, err error) {
	r, err := p.route(p.ctx, "https", t.String())
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	context.AfterFunc(p.ctx, func() { listener.Close() })
	capped := &cappedListener{Listener: listener, slots: make(chan struct{}, maxConnections), closing: p.ctx.Done()}
	p.busy.Go(func() {
		for conn, err := capped.Accept(); err == nil; conn, err = capped.Accept() {
			p.busy.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(p.ctx, func() { conn.Close() })()
				p.config.Opener.ServeConn(p.ctx, conn, Way{t, r})
			})
		}
	})
	return listener.Addr().(*net.TCPAddr).Port, nil
}
