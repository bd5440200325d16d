package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// An Upstream is the user's own proxy. The zero Upstream is none.
type Upstream struct {
	// HTTP and HTTPS are the proxies for plain requests and for tunnels.
	HTTP, HTTPS string
	// Except lists the hosts to reach directly, as NO_PROXY does.
	Except string
}

// UpstreamOf reads the usual variables. Where env names no proxy, fallback is used.
func UpstreamOf(env []string, fallback string) Upstream {
	get := func(name string) string {
		return cmp.Or(environ.Get(env, name), environ.Get(env, strings.ToUpper(name)))
	}
	return Upstream{
		HTTP:   cmp.Or(get("http_proxy"), get("all_proxy"), fallback),
		HTTPS:  cmp.Or(get("https_proxy"), get("all_proxy"), fallback),
		Except: get("no_proxy"),
	}
}

// forTarget returns nil for a target that is reached directly. A proxy that
// can't be understood is an error, where httpproxy would go round it.
func (u Upstream) forTarget(scheme string, t Target) (*url.URL, error) {
	address := u.HTTPS
	if scheme == "http" {
		address = u.HTTP
	}
	if address == "" {
		return nil, nil
	}
	exceptions := httpproxy.Config{HTTPProxy: "http://proxy", NoProxy: u.Except}
	if chosen, err := exceptions.ProxyFunc()(&url.URL{Scheme: "http", Host: t.String()}); chosen == nil {
		return nil, err
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || defaultProxyPort(parsed.Scheme) == "" {
		// The value is left out: it may hold a password.
		return nil, errors.New("the proxy that your environment names for " + scheme + " is not an http, https or socks5 URL")
	}
	parsed.Host = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultProxyPort(parsed.Scheme)))
	return parsed, nil
}

func defaultProxyPort(scheme string) string {
	switch scheme {
	case "http":
		return "80"
	case "https":
		return "443"
	case "socks5", "socks5h":
		return "1080"
	}
	return ""
}

// dialThrough asks for the target by name, which is what company proxies filter on.
func dialThrough(ctx context.Context, upstream *url.URL, t Target) (conn net.Conn, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reaching %s through your proxy %s: %w", t, upstream.Host, err)
		}
	}()
	var dialer proxy.ContextDialer = new(net.Dialer)
	switch upstream.Scheme {
	case "https":
		dialer = new(tls.Dialer)
	case "socks5", "socks5h":
		socks, err := proxy.FromURL(upstream, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", t.String())
	}
	if conn, err = dialer.DialContext(ctx, "tcp", upstream.Host); err != nil {
		return nil, err
	}
	return requestTunnel(ctx, conn, upstream.User, t.String())
}
