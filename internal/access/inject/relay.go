package inject

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
)

// ServeRequest passes on one request, whose URL has its scheme.
func (in *Injector) ServeRequest(w http.ResponseWriter, r *http.Request, way egress.Way) {
	refuse := func(status int, why string) {
		what := fmt.Sprintf("%.20s %s%.200s", r.Method, way.Target, r.URL.EscapedPath())
		http.Error(w, "gatekeeper: "+in.note("the proxy refused %s, and sent no credential: %s", what, why), status)
	}
	// A server that hosts many sites goes by this header, and one of them may be the attacker's.
	t, err := egress.ParseTarget(r.Host)
	t.Port = cmp.Or(t.Port, map[string]int{"http": 80, "https": 443}[r.URL.Scheme])
	if err != nil || !isSameServer(t, way.Target) {
		refuse(http.StatusMisdirectedRequest, fmt.Sprintf("its Host header names %.100q", r.Host))
		return
	}
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || !strings.HasPrefix(r.URL.Path+"/", "/") {
		refuse(http.StatusBadRequest, "it names no path")
		return
	}
	x := in.prepare(r, t)
	if err := x.check(r); err != nil {
		refuse(http.StatusForbidden, err.Error())
		return
	}
	masker := newMasker(x.masks)
	writer := &maskedHeaders{ResponseWriter: w, masker: masker}
	defer writer.mask() // the trailers
	r.Header = x.header
	relay := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Host, p.Out.URL.RawQuery, p.Out.URL.User, p.Out.Trailer = r.Host, r.URL.RawQuery, nil, nil
			x.askForReadableAnswer(p.Out.Header)
		},
		Transport:      way.Through(in.transports()[min(r.ProtoMajor, 2)/2]),
		FlushInterval:  -1,
		BufferPool:     buffers{},
		ErrorLog:       log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error { return x.receive(response, masker) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				refuse(http.StatusBadGateway, fmt.Sprintf("%v. If the user trusts that server, they can name its "+
					"authority in SSL_CERT_FILE, in a file outside the workspace", untrusted.Err))
			} else if w.WriteHeader(http.StatusBadGateway); !errors.Is(err, context.Canceled) {
				// The error may quote the server's answer.
				fmt.Fprintln(w, "gatekeeper:", in.note("a request to %s failed: %.300s", t, masker.text(err.Error())))
			}
		},
	}
	relay.ServeHTTP(writer, r)
}

func (x *exchange) check(r *http.Request) error {
	upgrade := r.Header.Get("Upgrade")
	for _, s := range x.sent {
		if r.Method == http.MethodTrace || upgrade != "" && (s.Limit != nil || !strings.EqualFold(upgrade, "websocket")) {
			return fmt.Errorf("the %s credential isn't added to a trace or a change of protocol", s.Bundle)
		}
		if s.Limit == nil {
			continue
		}
		err := checkMethod(r)
		if err == nil {
			err = s.Limit.Check(r)
		}
		if err != nil {
			return fmt.Errorf("this line may only use the %s credential to %s, and %w", s.Bundle, s.Limit, err)
		}
	}
	return nil
}

// askForReadableAnswer rules out the answers in which a secret could not be found: in pieces, or in a strange coding.
func (x *exchange) askForReadableAnswer(header http.Header) {
	coding := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		coding = "gzip"
	}
	header.Set("Accept-Encoding", coding)
	if len(x.sent) > 0 {
		for _, name := range []string{"Range", "If-Range", "Request-Range", "Sec-Websocket-Extensions", "Grpc-Accept-Encoding"} {
			header.Del(name)
		}
	}
}

func (x *exchange) receive(response *http.Response, m *masker) error {
	for _, s := range x.sent {
		response.Header.Del("Accept-Ranges")
		if s.Limit != nil {
			response.Header.Del("Set-Cookie") // a session would be a login with no limit
			s.Limit.Saw(response)
		}
	}
	if both, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		m.header(response.Header)
		response.Body = struct {
			io.Reader
			io.WriteCloser
		}{m.reader(both, true), both}
		return nil
	}
	if response.Body == http.NoBody || response.ContentLength == 0 || response.Request.Method == http.MethodHead {
		return nil
	}
	body := io.Reader(response.Body)
	switch coding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")); {
	case coding == "gzip" || coding == "x-gzip":
		unpacked, err := gzip.NewReader(body)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("its answer is not the gzip that it claims to be: %w", err)
		}
		body, response.ContentLength = unpacked, -1
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	case len(x.sent) > 0 && !slices.Contains([]string{"", "identity", "utf-8", "binary"}, coding):
		return fmt.Errorf("its answer is coded as %.20q, in which the credential can't be masked", coding)
	}
	messages := strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc")
	response.Body = readCloser{m.reader(body, messages), response.Body}
	return nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// maskedHeaders masks at the last moment, since informational answers and trailers don't pass through receive.
type maskedHeaders struct {
	http.ResponseWriter
	masker *masker
}

func (w *maskedHeaders) WriteHeader(status int) {
	w.mask()
	w.ResponseWriter.WriteHeader(status)
}

func (w *maskedHeaders) mask() { w.masker.header(w.Header()) }

func (w *maskedHeaders) Unwrap() http.ResponseWriter { return w.ResponseWriter }

const bufferSize = 64 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte       { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(buffer []byte) { bufferPool.Put((*[bufferSize]byte)(buffer)) }
