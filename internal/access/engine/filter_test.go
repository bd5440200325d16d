package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/access/outside"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestOnlyReadingCallsPass(t *testing.T) {
	for want, calls := range map[bool][]string{
		true: {
			"HEAD /_ping", "GET /v1.41/containers/json?all=1", "GET /v4.3.1/libpod/containers/web/logs?follow=true",
			"GET /v1.41/images/example.com/a/b:1/json", "GET /v5.0.0/libpod/images/localhost%2Fapp/json",
			"GET /containers/web/top?ps_args=aux", "GET /v1.41/volumes/data", "GET /events",
		},
		false: {
			"POST /containers/json", "DELETE /volumes/data", "POST /containers/web/exec", "GET /containers/web/archive?path=/",
			"HEAD /containers/web/archive", "GET /containers/web/export", "GET /containers/web/attach/ws", "GET /exec/1/json",
			"GET /images/app/get", "GET /images/get", "GET /images/search", "GET /secrets", "GET /libpod/secrets/db/json",
			"GET /configs", "GET /services", "GET /swarm/unlockkey", "GET /libpod/generate/kube",
			"GET /libpod/containers/web/healthcheck", "GET /libpod/volumes/data/export", "GET /libpod/pods/shop/json",
			"GET /images/a/../../secrets/db/json", "GET /images/a/%2e%2e/%2e%2e/secrets/db/json", "GET //containers/json",
			"GET /images/app%2Fjson", "GET /containers/web/top?ps_args=axe", "GET /containers/web/top?ps_args=aux&ps_args=e",
			"GET /containers/web/top?a=1;ps_args=e", "GET /containers/json%0A",
		},
	} {
		for _, call := range calls {
			method, target, _ := strings.Cut(call, " ")
			if got := judge(httptest.NewRequest(method, target, nil)) != refused; got != want {
				t.Errorf("%s: passes = %v", call, got)
			}
		}
	}
	upgrade := httptest.NewRequest(http.MethodGet, "/containers/web/logs", nil)
	upgrade.Header.Set("Upgrade", "tcp")
	withBody := httptest.NewRequest(http.MethodGet, "/containers/json", strings.NewReader("{}"))
	if judge(upgrade) != refused || judge(withBody) != refused {
		t.Error("an upgrade or a body passes")
	}
}

func TestAnAnswerThatCannotBeMaskedIsNotPassedOn(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"Env": ["ODD=some words"`)
	}))
	defer engine.Close()
	dial := func(context.Context) (net.Conn, error) { return net.Dial("tcp", engine.Listener.Addr().String()) }
	front := httptest.NewServer(newFilter(dial, nil))
	defer front.Close()
	response, err := http.Get(front.URL + "/containers/web/json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); len(body) > 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestMask(t *testing.T) {
	for _, c := range [][2]string{
		{`{"Z":1,"Env":["PATH=/bin","PORT=80","PIN_SECRET=1234","ODD=a \"b\" c d","E="],"A":"ODD"}`,
			`{"Z":1,"Env":["PATH=/bin","PORT=80","PIN_SECRET=#","ODD=#","E="],"A":"ODD"}`},
		{`{"CreateCommand":["-e","ODD=one two","--env=ODD=one two","-eODD=one two","--name=long-name"]}`,
			`{"CreateCommand":["-e","ODD=#","--env=ODD=#","-eODD=#","--name=long-name"]}`},
		{`[{"CreatedBy":"ENV ODD=one two PORT=80"},{"CreatedBy":"/bin/sh -c #(nop)  ENV ODD one two"}]`,
			`[{"CreatedBy":"ENV ODD=# PORT=80"},{"CreatedBy":"/bin/sh -c #(nop)  ENV ODD #"}]`},
		{`{"created_by":"RUN |1 ODD=one two /bin/sh -c make CC=something"}`,
			`{"created_by":"RUN |1 ODD=# /bin/sh -c make CC=something"}`},
		{`{"Cmd":["serve","mZ4Tq7xx91"],"Env":["DB_PASSWORD=mZ4Tq7xx91"]}`,
			`{"Cmd":["serve","[REDACTED-BY-GATEKEEPER:DB_PASSWORD]"],"Env":["DB_PASSWORD=#"]}`},
	} {
		m := masker{learn: func(string, string) {}}
		if got := strings.ReplaceAll(string(m.mask([]byte(c[0]))), withheld, "#"); got != c[1] {
			t.Errorf("got  %s\nwant %s", got, c[1])
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add([]byte(`{"Env":["A=b\\\"c"],"CreateCommand":["-eA=b"],"CreatedBy":"|1 A=b c"}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		m := masker{learn: func(string, string) {}}
		if json.Valid(document) && !json.Valid(m.mask(document)) {
			t.Errorf("%q is no longer JSON", document)
		}
	})
}

func TestDockerHost(t *testing.T) {
	bed := testbed.New(t, nil)
	want := func(host string, env ...string) {
		t.Helper()
		if got, err := dockerHost(outside.NewUser(append(env, bed.Env...), nil)); got != host || (err != nil) != (host == "") {
			t.Errorf("with %v: got %q, %v; want %q", env, got, err, host)
		}
	}
	want(defaultDockerHost)
	bed.Write("~/.docker/config.json", `{"currentContext": "own"}`)
	want("")
	bed.Shell(`dir=~/.docker/contexts/meta/$(printf own | shasum -a 256 | cut -c-64); mkdir -p $dir
		echo '{"Endpoints": {"docker": {"Host": "unix:///own.sock"}}}' > $dir/meta.json`)
	want("unix:///own.sock")
	want(defaultDockerHost, "DOCKER_CONTEXT=default")
	want("ssh://example.com", "DOCKER_CONTEXT=own", "DOCKER_HOST=ssh://example.com")
}
