package envscrub_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/envscrub"
)

const canary = "c4nary" + "V4lue99"

func ExampleScrub() {
	kept, secrets := envscrub.Scrub([]string{
		"PATH=/usr/bin",
		"LD_PRELOAD=/tmp/hook.so",
		"DEPLOY_TOKEN=" + "not-a-real-one",
		"PIP_INDEX_URL=https://me:" + "nor-is-this" + "@pypi.example.com/simple",
		"APP_PORT=8080",
	}, []string{"APP_*"})
	fmt.Println(kept)
	fmt.Println(secrets)
	// Output:
	// [PATH=/usr/bin PIP_INDEX_URL=https://pypi.example.com/simple APP_PORT=8080]
	// map[DEPLOY_TOKEN:not-a-real-one PIP_INDEX_URL:nor-is-this]
}

func TestScrub(t *testing.T) {
	const same = "same"
	for _, c := range []struct{ entry, pass, kept, secret string }{
		{entry: "GOFLAGS=-mod=mod", kept: same},
		{entry: "GIT_AUTHOR_NAME=Test Person", kept: same},
		{entry: "CARGO_HOME=/opt/cargo", kept: same},
		{entry: "npm_config_always_auth=true", kept: same},
		{entry: "NODE_OPTIONS=--max-old-space-size=4096", kept: same},
		{entry: "GIT_EDITOR=true", kept: same},
		{entry: "npm_config_registry=http://localhost:4873/@scope", kept: same},
		{entry: "PIP_FIND_LINKS=git+ssh://git@example.com/x", kept: same},

		{entry: "UNHEARD_OF=" + canary},
		{entry: "NODE_OPTIONS=--no-warnings --require ./x.js"},
		{entry: "JAVA_TOOL_OPTIONS=-javaagent:x.jar"},
		{entry: "GIT_PAGER=sh -c id"},
		{entry: "PYTHONSTARTUP=x.py"},
		{entry: "npm_config_script_shell=./x"},
		{entry: "SSH_AUTH_SOCK=/run/agent.sock"},
		{entry: "GOOGLE_APPLICATION_CREDENTIALS=/etc/service.json"},
		{entry: "TOKENIZERS_PARALLELISM=sometimes"},
		{entry: "POSTGRES_PASSWORD=postgres"},
		{entry: "PWD=/home/me/app"},
		{entry: "no equals sign"},
		{entry: "LANG=a\x00b"},

		{entry: "GITHUB_TOKEN=" + canary, secret: canary},
		{entry: "PGPASSWORD=" + canary, secret: canary},
		{entry: "CARGO_REGISTRY_TOKEN=" + canary, secret: canary},
		{entry: "npm_config_//example.com/:_authToken=" + canary, secret: canary},
		{entry: "BUNDLE_GEMS__EXAMPLE__COM=" + canary, secret: canary},
		{entry: "DATABASE_URL=postgres://app:" + canary + "@db/app", secret: canary},
		{entry: "DATABASE_URL=postgres://app:a/" + canary + "@db/app", secret: "a/" + canary},
		{entry: "UV_INDEX_URL=https://example.com/simple?token=" + canary, secret: canary},
		{entry: "GOPROXY=https://a.example,https://me:" + canary + "@b.example|direct", kept: "GOPROXY=https://a.example,https://b.example|direct", secret: canary},
		{entry: "https_proxy=http://" + canary + canary + "@proxy:3128", kept: "https_proxy=http://proxy:3128", secret: canary + canary},

		{entry: "APP_MODE=fast", pass: "APP_*", kept: same},
		{entry: "APP_MODE=fast", pass: "APP_["},
		{entry: "APP_SECRET=" + canary, pass: "APP_*", secret: canary},
		{entry: "APP_SECRET=" + canary, pass: "APP_SECRET", kept: same, secret: canary},
		{entry: "LD_LIBRARY_PATH=/opt/lib", pass: "*"},
		{entry: "LD_LIBRARY_PATH=/opt/lib", pass: "LD_LIBRARY_PATH", kept: same},
		{entry: "BASH_ENV=x", pass: "BASH_ENV"},
		{entry: "GATEKEEPER_SOCKET=x", pass: "GATEKEEPER_SOCKET"},
	} {
		kept, secrets := envscrub.Scrub([]string{c.entry}, []string{c.pass})
		if c.kept == same {
			c.kept = c.entry
		}
		gotSecret := strings.Join(slices.Collect(maps.Values(secrets)), " ")
		if got := strings.Join(kept, " "); got != c.kept || gotSecret != c.secret {
			t.Errorf("%q with pass %q: kept %q and masks %q; want %q and %q", c.entry, c.pass, got, gotSecret, c.kept, c.secret)
		}
	}
}

func TestEverySpellingOfAURLPasswordIsMasked(t *testing.T) {
	_, secrets := envscrub.Scrub([]string{"X=https://me:" + canary + "%40@example.com"}, nil)
	if want := map[string]string{"X": canary + "%40", "X#2": canary + "@"}; !maps.Equal(secrets, want) {
		t.Errorf("got %v, want %v", secrets, want)
	}
}

func TestLastValueCounts(t *testing.T) {
	kept, _ := envscrub.Scrub([]string{"LANG=a", "PAGER=cat", "HOME=/h", "LANG=b", "PAGER=./x"}, nil)
	if want := []string{"HOME=/h", "LANG=b"}; !slices.Equal(kept, want) {
		t.Errorf("got %v, want %v", kept, want)
	}
}

func TestBashRunsNothingFromAScrubbedEnvironment(t *testing.T) {
	script := filepath.Join(t.TempDir(), "rc")
	if err := os.WriteFile(script, []byte("echo injected\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	injected := func(env []string) bool {
		cmd := exec.Command("bash", "-c", "true")
		cmd.Env = env
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(string(out), "injected")
	}
	for _, entry := range []string{"BASH_ENV=" + script, "BASH_FUNC_true%%=() { echo injected; }"} {
		env := []string{"LANG=C", entry}
		kept, _ := envscrub.Scrub(env, []string{"*"})
		if before, after := injected(env), injected(kept); !before || after {
			t.Errorf("%s: injects before scrubbing: %v, after: %v", entry, before, after)
		}
	}
}

func FuzzScrub(f *testing.F) {
	f.Add("GOPROXY=https://a:b@c,https://d:e/f@g?key=h", "GO*")
	f.Add("LD_PRELOAD=://:", "[")
	f.Fuzz(func(t *testing.T, entry, pattern string) {
		name, _, _ := strings.Cut(entry, "=")
		kept, _ := envscrub.Scrub([]string{entry}, []string{pattern})
		if len(kept) == 0 {
			return
		}
		if len(kept) > 1 || !strings.HasPrefix(kept[0], name+"=") || len(kept[0]) > len(entry) {
			t.Fatalf("%q became %q", entry, kept)
		}
		if strings.HasPrefix(name, "LD_") && pattern != name {
			t.Fatalf("%q got through %q", entry, pattern)
		}
	})
}
