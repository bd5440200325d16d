package egress

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
)

const proxyUser = "gatekeeper"

// isOwnCommand tells this proxy's command from the other commands and jobs that
// share its loopback. Only its own processes have the token in their
// environment. Most send it; the JVM can't be told to, so a request without it
// is traced to the process that holds the socket.
func (p *Proxy) isOwnCommand(r *http.Request) bool {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(basicAuth(proxyUser, p.token))) == 1 {
		return true
	}
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	server, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && ok && heldWithToken(client, server.AddrPort(), p.token)
}
