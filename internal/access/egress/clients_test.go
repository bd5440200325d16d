package egress

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// Only the proxy can resolve the server's name, so a request that arrives has come through it.
func TestRealClientsFindTheProxy(t *testing.T) {
	for program, script := range map[string]string{
		"wget":    "wget -t1 SERVER",
		"git":     "git ls-remote SERVER",
		"npm":     "npm view --update-notifier=false --fetch-retries=0 --registry SERVER dep",
		"go":      "GOPROXY=SERVER GOSUMDB=off go list -m dep.invalid/dep@latest",
		"python3": "python3 -m pip download --disable-pip-version-check --retries 0 --trusted-host site.invalid -i SERVER dep",
		"cargo":   "CARGO_REGISTRIES_OWN_INDEX=sparse+SERVER cargo search --registry own dep",
		"java": `echo 'class A { public static void main(String[] a) throws Exception {
			java.net.URI.create("SERVER").toURL().openStream(); } }' > A.java && java A.java`,
		"mvn": `echo '<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>SERVER</url></mirror></mirrors></settings>' > s.xml
			MAVEN_OPTS+=" -Duser.home=$HOME" mvn -B -s s.xml -gs s.xml dep:dep:1:goal`,
		"gradle": `echo 'repositories { maven { url = "SERVER"; allowInsecureProtocol = true } }
			configurations { c }; dependencies { c "dep:dep:1" }; configurations.c.resolve()' > build.gradle; touch settings.gradle
			GRADLE_USER_HOME=$HOME gradle help`,
	} {
		t.Run(program, func(t *testing.T) {
			testbed.NeedPrograms(t, program)
			var asked atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked.Store(true)
				http.NotFound(w, r)
			}))
			defer server.Close()
			host := fmt.Sprintf("site.invalid:%d", server.Listener.Addr().(*net.TCPAddr).Port)
			_, env := serve(t, granting(host))
			out := shell(t, append(env, servers.Toolchains()...), strings.ReplaceAll(script, "SERVER", "http://"+host+"/"))
			if !asked.Load() {
				t.Errorf("no request arrived:\n%s", out)
			}
		})
	}
}
