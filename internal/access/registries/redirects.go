package registries

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

const (
	probeTimeout = 10 * time.Second
	// Learnt hosts are kept for a day; a registry that didn't answer is left alone for a minute.
	learntFor, unansweredFor = 24 * time.Hour, time.Minute
	maxRedirects             = 4
)

// Learner returns what to set as the proxy's Learn, or nil if no registry was granted.
//
// Registries hand downloads over to storage hosts, and the proxy can't see that
// inside TLS. So when a command first wants a host that it wasn't granted, each
// registry is asked where it keeps one well-known package. The command has no
// say in the question.
func (f *Finder) Learner(named egress.Hosts, upstream egress.Upstream) func(context.Context, egress.Target) bool {
	if len(f.granted) == 0 {
		return nil
	}
	var once sync.Once
	var learnt egress.Hosts
	return func(ctx context.Context, t egress.Target) bool {
		once.Do(func() {
			way := egress.New(egress.Config{Hosts: egress.Hosts{"*"}, Named: named, Upstream: upstream})
			defer way.Close()
			for _, r := range f.granted {
				learnt = append(learnt, f.downloadHosts(ctx, way, r)...)
			}
		})
		return learnt.Match(t)
	}
}

func (f *Finder) downloadHosts(ctx context.Context, way http.RoundTripper, r registry) []string {
	found, _ := f.cached([]string{"downloads", r.ecosystem, r.url}, func(a *answer) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		p := probe{ctx: ctx, way: way}
		for _, download := range p.downloads(r, f.entries(r.ecosystem)) {
			p.fetch(http.MethodHead, download)
		}
		a.Others, a.Expires = p.hosts, time.Now().Add(learntFor)
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		} else if p.failed {
			a.Expires = time.Now().Add(unansweredFor)
		}
		return nil
	})
	return found.Others
}

// A probe notes the hosts that a registry's answers lead to.
type probe struct {
	ctx    context.Context
	way    http.RoundTripper
	hosts  []string
	failed bool
}

// downloads returns the addresses of a package or two that any mirror has.
func (p *probe) downloads(r registry, entries []tools.Registry) (addresses []string) {
	base := strings.TrimSuffix(r.url, "/")
	switch r.ecosystem {
	case "npm":
		var manifest struct{ Dist struct{ Tarball string } }
		_ = json.Unmarshal(p.fetch(http.MethodGet, base+"/ms/2.1.3"), &manifest)
		return []string{manifest.Dist.Tarball}
	case "cargo":
		var config struct{ DL string }
		_ = json.Unmarshal(p.fetch(http.MethodGet, base+"/config.json"), &config)
		if !strings.Contains(config.DL, "{") {
			config.DL += "/{crate}/{version}/download"
		}
		return []string{strings.NewReplacer("{crate}", "itoa", "{version}", "1.0.0", "{prefix}", "it/oa", "{lowerprefix}", "it/oa").Replace(config.DL)}
	case "pypi":
		page := base + "/six/"
		for _, link := range strings.Split(string(p.fetch(http.MethodGet, page)), `href="`)[1:] {
			if link, _, _ = strings.Cut(link, `"`); strings.Contains(link, ".whl") || strings.Contains(link, ".tar.gz") {
				return []string{relativeTo(page, link)}
			}
		}
	}
	for _, entry := range entries {
		for _, sample := range entry.Samples {
			addresses = append(addresses, base+"/"+sample)
		}
	}
	return addresses
}

// fetch follows redirects and returns the last body.
func (p *probe) fetch(method, address string) []byte {
	for range maxRedirects {
		request, err := http.NewRequestWithContext(p.ctx, method, address, nil)
		host := HostOf(address)
		if err != nil || host == "" {
			return nil
		}
		if !slices.Contains(p.hosts, host) {
			p.hosts = append(p.hosts, host)
		}
		response, err := p.way.RoundTrip(request)
		if err != nil {
			p.failed = true
			return nil
		}
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		response.Body.Close()
		location := response.Header.Get("Location")
		if response.StatusCode/100 != 3 || location == "" {
			return body
		}
		address = relativeTo(address, location)
	}
	return nil
}

func relativeTo(page, link string) string {
	if base, err := url.Parse(page); err == nil {
		if resolved, err := base.Parse(link); err == nil {
			return resolved.String()
		}
	}
	return ""
}
