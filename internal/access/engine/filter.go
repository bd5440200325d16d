package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxConnections bounds what one command can hold open. `compose logs -f` takes one for each container.
const maxConnections = 512

// A filter passes a command's reading calls on to one engine.
type filter struct {
	transport *http.Transport
	masker    *masker
}

func newFilter(dial dialer, learn func(name, value string)) *filter {
	return &filter{
		masker: &masker{learn: learn},
		transport: &http.Transport{
			DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			DisableCompression: true,
			MaxConnsPerHost:    maxConnections,
		},
	}
}

func (f *filter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	form := judge(r)
	if form == refused {
		fail(w, http.StatusForbidden, fmt.Sprintf("this command may only read the container engine's state, and %s %.200q "+
			"is more than that. Run the docker or podman command in a call of its own, for the user to approve",
			r.Method, r.URL.Path))
		return
	}
	if container, ok := strings.CutSuffix(r.URL.Path, "/logs"); ok && form == text {
		f.learnSecretsOf(r.Context(), container)
	}
	// The engine sees a new request, made only of what was judged.
	request := &http.Request{
		Method: r.Method,
		URL: &url.URL{
			Scheme: "http", Host: "engine", Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.Query().Encode(),
		},
		Header: http.Header{"User-Agent": {r.UserAgent()}},
	}
	response, err := f.transport.RoundTrip(request.WithContext(r.Context()))
	if err != nil {
		fail(w, http.StatusBadGateway, "can't reach the container engine. Is it running? "+err.Error())
		return
	}
	defer response.Body.Close()
	for name, values := range response.Header {
		if name != "Content-Length" && name != "Connection" {
			w.Header()[name] = values
		}
	}
	w.WriteHeader(response.StatusCode)
	out := flusher{w}
	_, _ = out.Write(nil) // a client that follows a quiet stream waits for the header
	if form == text || response.StatusCode >= http.StatusMultipleChoices {
		_, err = io.Copy(out, response.Body)
	} else {
		err = f.copyDocuments(out, response.Body)
	}
	if err != nil {
		panic(http.ErrAbortHandler) // so that the client doesn't take a part for the whole
	}
}

// learnSecretsOf inspects a container, as docker does before it reads a log, and podman doesn't.
func (f *filter) learnSecretsOf(ctx context.Context, container string) {
	request := &http.Request{URL: &url.URL{Scheme: "http", Host: "engine", Path: container + "/json"}, Header: http.Header{}}
	if response, err := f.transport.RoundTrip(request.WithContext(ctx)); err == nil {
		_ = f.copyDocuments(io.Discard, response.Body)
		response.Body.Close()
	}
}

func (f *filter) copyDocuments(to io.Writer, from io.Reader) error {
	for decoder := json.NewDecoder(from); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := to.Write(append(f.masker.mask(document), '\n')); err != nil {
			return err
		}
	}
}

// fail answers in the form that both clients print.
func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"message": "gatekeeper: " + message, "response": status})
}

type flusher struct{ http.ResponseWriter }

func (f flusher) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}
