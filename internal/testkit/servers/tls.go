package servers

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// TLS starts a server with HTTP/2 that wants the secret, if there is one. It returns its URL,
// and the certificate that all such servers share.
func TLS(t testing.TB, secret string, handler http.Handler) (address, certificate string) {
	server := httptest.NewUnstartedServer(guarded(secret, handler))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// Front returns a handler for TLS that passes requests on to one of the other servers.
func Front(t testing.TB, address string) http.Handler {
	behind, err := url.Parse(address)
	must(t, err)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = behind.Scheme, behind.Host
		r.SetXForwarded()
	}}
}
