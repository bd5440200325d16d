package sandbox_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/testkit/sandboxtest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// Names under localhost stand for other machines here: the proxy reaches them with no lookup.
func TestProgramsThatIgnoreTheProxyReachGrantedHosts(t *testing.T) {
	testbed.NeedPrograms(t, "/usr/bin/python3", "/usr/bin/node")
	shareBinary(t)
	sandboxtest.Each(t, []sandboxtest.Variant{sandboxtest.User, sandboxtest.Root, sandboxtest.RootBasic}, func(t *testing.T, v sandboxtest.Variant) {
		r := newBinaryRig(t, v)
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "CANARY from ", r.Host) }))
		defer web.Close()
		greeter, other := portOf(serveCanary(t, "tcp", "127.0.0.1:0")), portOf(serveCanary(t, "tcp", "127.0.0.1:0"))
		r.Write("~/.config/gatekeeper/policy.toml", fmt.Sprintf("version = 1\nnetwork.hosts = ['db.localhost:%d', '*.web.localhost']\nnetwork.host_ports = [%d]\n",
			greeter, portOf(web.Listener)))
		run := func(script string) string {
			output, _ := r.asProjectCode(script).CombinedOutput()
			return string(output)
		}
		connect := `python3 -ISc 'import socket; print(socket.create_connection(("%s", %d)).recv(99))'`
		if v.Tier() == sandbox.Basic {
			if output := run(fmt.Sprintf(connect, "db.localhost", greeter)); !strings.Contains(output, "look up a name") {
				t.Errorf("no note says that this tier can't: %s", output)
			}
			return
		}
		for _, script := range []string{
			fmt.Sprintf(connect, "db.localhost", greeter),
			fmt.Sprintf("getent hosts db.localhost | grep -q ^198.18 && cat </dev/tcp/db.localhost/%d", greeter),
			fmt.Sprintf(`node -e 'fetch("http://a.web.localhost:%d").then(r => r.text()).then(console.log)'`, portOf(web.Listener)),
		} {
			if output := run(script); !strings.Contains(output, "CANARY") || strings.Contains(output, "gatekeeper:") {
				t.Errorf("%s: %s", script, output)
			}
		}
		for script, note := range map[string]string{
			fmt.Sprintf(connect, "db.localhost", other):    fmt.Sprint("--allow-host db.localhost:", other),
			fmt.Sprintf(connect, "a.web.localhost", other): "network.host_ports",
			fmt.Sprintf(connect, "db.example.test", 5432):  "--allow-host db.example.test",
		} {
			if output := run(script); strings.Contains(output, "CANARY") || !strings.Contains(output, note) {
				t.Errorf("%s: %s", script, output)
			}
		}
	})
}
