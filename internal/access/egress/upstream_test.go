package egress

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestUpstreamProxy(t *testing.T) {
	testbed.NeedPrograms(t, "curl")
	host := site(t, httptest.NewServer)
	company, _ := serve(t, granting(host))
	withLogin := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != basicAuth("me", "p@ss") {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		company.handle(w, r)
	})
	plain, secure := httptest.NewServer(withLogin), httptest.NewTLSServer(withLogin)
	defer plain.Close()
	defer secure.Close()
	trust(t, secure)

	for _, address := range []string{
		"me:p%40ss@" + plain.Listener.Addr().String(),
		"https://me:p%40ss@" + secure.Listener.Addr().String(),
		"socks5h://" + socksServer(t, company),
	} {
		p := New(Config{Hosts: Hosts{host, "blocked.test"}, Upstream: UpstreamOf(nil, address)})
		answering(p) // no outside DNS
		env := start(t, p)
		for _, flags := range []string{"", "--proxytunnel"} {
			if got, want := shell(t, env, "curl -sS "+flags+" http://"+host), "served GET "+host+"/ []"; got != want {
				t.Errorf("%s %s: got %q, want %q", address, flags, got, want)
			}
		}
		wantIn(t, shell(t, env, "curl -sS https://blocked.test"), "502")
		wantIn(t, shell(t, env, "curl -sS https://other.test"), "403")
		p.Close()
	}
	if got := company.Refusals(); len(got) != 1 || got[0].Host != "blocked.test" {
		t.Errorf("the upstream refused %v, want blocked.test alone", got)
	}
}

// trust must come before the process first verifies a certificate.
func trust(t *testing.T, server *httptest.Server) {
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", file)
}

// socksServer speaks just enough SOCKS5 to connect by name, where p would.
func socksServer(t *testing.T, p *Proxy) string {
	listener := listen(t)
	answer := func(client net.Conn) {
		defer client.Close()
		read := func(n int) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(client, data)
			return data
		}
		read(int(read(2)[1]))
		_, _ = client.Write([]byte{5, 0})
		name := read(int(read(5)[4]))
		server, err := connect(t.Context(), p, fmt.Sprintf("%s:%d", name, binary.BigEndian.Uint16(read(2))))
		if err == nil {
			defer server.Close()
			_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			splice(client, server)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go answer(client)
		}
	}()
	return listener.Addr().String()
}

func connect(ctx context.Context, p *Proxy, hostPort string) (net.Conn, error) {
	r, err := p.route(ctx, "https", hostPort)
	if err != nil {
		return nil, err
	}
	return r.dial(ctx)
}
