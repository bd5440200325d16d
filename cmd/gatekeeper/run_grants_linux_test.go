package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/redact"
)

// approved runs a command that must first be refused, and then approved.
func approved(t *testing.T, bed *clitest.Bed, args ...string) clitest.Outcome {
	t.Helper()
	refused := bed.Gatekeeper(args...)
	_, id, waits := strings.Cut(refused.Stdout+refused.Stderr, "gatekeeper approve ")
	if refused.Exit != 126 || !waits {
		t.Fatalf("%q: got %+v", args, refused)
	}
	bed.Shell("gatekeeper approve " + id[:8])
	return bed.Gatekeeper(args...)
}

func TestRequestsOpenWhatTheyName(t *testing.T) {
	testbed.NeedPrograms(t, "curl", "perl")
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	t.Cleanup(service.Close)
	port := fmt.Sprint(service.Listener.Addr().(*net.TCPAddr).Port)
	files := map[string]string{
		"show":        "#!/usr/bin/perl\nopen(F, q(../notes.txt)) or die qq(../notes.txt: $!\\n); print <F>;\n",
		"~/notes.txt": "canary",
		"fetch":       "#!/usr/bin/perl\nexec q(curl), q(-sS), q(localhost:) . " + port + ";\n",
	}
	bothWays(t, files, func(t *testing.T, bed *clitest.Bed) {
		bed.Env = append(bed.Env, "DEPLOY_PASSWORD=w7Kq2zR9mX4v")
		for _, c := range []struct{ command, flag, value, want string }{
			{"./fetch", "--allow-port", port, "served"},
			{"./show", "--allow-read", bed.Path("~/notes.txt"), "canary"},
		} {
			if got := bed.Gatekeeper("run", "--", c.command); got.Stdout != "" || !strings.Contains(got.Stderr, c.flag+" "+c.value) {
				t.Errorf("%s by itself: got %+v", c.command, got)
			}
			if got := approved(t, bed, "run", c.flag, c.value, "--", c.command); got.Stdout != c.want {
				t.Errorf("%s with %s: got %+v", c.command, c.flag, got)
			}
		}
		got := approved(t, bed, "run", "--json", "--unconfined", "--", "./show; echo $DEPLOY_PASSWORD")
		if !strings.Contains(got.Stdout, `"stdout":"canary[REDACTED`) || !strings.Contains(got.Stdout, `"tier":"unconfined"`) {
			t.Errorf("unconfined: got %+v", got)
		}
	})
}

func TestPrivateFoldersReplaceTheSharedOnes(t *testing.T) {
	files := map[string]string{
		"~/.config/gatekeeper/policy.toml": "version = 1\npreset = \"autonomous\"\n",
		"~/.npm/shared":                    "",
		"build": "#!/usr/bin/perl\nfor ($ENV{TMPDIR}, $ENV{XDG_CACHE_HOME}, qq($ENV{HOME}/.npm)) " +
			"{ mkdir $_; print open(F, q(>), qq($_/x)) ? q(yes ) : q(no ) }\nprint $ENV{TMPDIR};\n",
	}
	bothWays(t, files, func(t *testing.T, bed *clitest.Bed) {
		if got := bed.Gatekeeper("run", "--", "./build"); !strings.HasPrefix(got.Stdout, "yes yes no "+bed.Home) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAMaskedSecretGetsInNobodysWay(t *testing.T) {
	testbed.NeedPrograms(t, "node")
	const watch = `const fs = require("fs"), name = fs.readdirSync(".").find(n => n.endsWith("env"))
		fs.watch(name, () => console.log("changed")); fs.writeFileSync("/dev/null", "x")
		setTimeout(() => { console.log(fs.statSync(name).isFile()); process.exit() }, 100)`
	bothWays(t, map[string]string{"watch.js": watch}, func(t *testing.T, bed *clitest.Bed) {
		if got := bed.Gatekeeper("run", "--json", "--", "true"); !strings.Contains(got.Stdout, `"tier":"full"`) {
			testbed.Lacks(t, "the full tier")
		}
		bed.Write(".env", "# hello\nexport GREETING=\"hello\nHELLO=\"\n")
		for command, want := range map[string]string{"grep -rl hello --exclude-dir=.git 2>&1": "README.md\n", "node watch.js": "true\n"} {
			if got := bed.Gatekeeper("run", "--", command); got.Stdout != want || got.Exit != 0 {
				t.Errorf("%s: got %+v", command, got)
			}
		}
		if got := bed.Gatekeeper("run", "--", "grep -rnh -e GREETING -e HELLO --exclude-dir=.git"); !strings.HasPrefix(got.Stdout, "2:export GREETING=") ||
			!redact.HasPlaceholder(got.Stdout) || strings.Contains(got.Stdout, "HELLO") {
			t.Errorf("want a name and a placeholder, got %+v", got)
		}
	})
}
