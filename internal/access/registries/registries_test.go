package registries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func grant(t *testing.T, bed *testbed.Bed, ecosystem string) egress.Hosts {
	t.Helper()
	user := outside.NewUser(bed.Env, []string{bed.Workspace})
	finder, l := &Finder{User: user, CacheDir: bed.Path("~/state")}, &lease.Lease{User: user}
	if err := finder.Grant(t.Context(), l, ecosystem); err != nil {
		t.Fatal(err)
	}
	slices.Sort(l.Hosts)
	return l.Hosts
}

func TestHostsComeFromTheUsersSettings(t *testing.T) {
	testbed.NeedPrograms(t, "go", "npm")
	for _, c := range []struct{ ecosystem, file, content, env, want string }{
		{"go", "~/.config/go/env", "GOPROXY=https://me:pw@a.test,b.test:8443|direct\nGOSUMDB=sums.test+key\n", "", "a.test:443 b.test:8443 sums.test:443"},
		{"go", "", "", "GOPROXY=off GOSUMDB=off", ""},
		{"npm", "~/.npmrc", "registry=http://a.test:4873/\n@corp:registry = \"https://b.test/npm\"\n;registry=https://old.test\n", "", "a.test:4873 b.test:443"},
		{"pypi", "", "", "PIP_INDEX_URL=https://a.test/simple", "a.test:443"},
		{"pypi", "~/.config/pip/pip.conf", "[global]\nindex-url: https://a.test/?x=1\nextra-index-url =\n  https://b.test/?y=2\n  http://c.test\n", "", "a.test:443 b.test:443 c.test:80"},
		{"cargo", "", "", "", "index.crates.io:443 static.crates.io:443"},
		{"cargo", "~/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://a.test/'\n", "CARGO_REGISTRIES_B_INDEX=https://b.test", "a.test:443 b.test:443"},
		{"maven", "~/.m2/settings.xml", "<mirror><mirrorOf>*</mirrorOf><url>\n https://a.test/m2</url></mirror><!-- <url>https://old.test</url> -->", "", "a.test:443"},
		{"rubygems", "~/.gemrc", ":sources:\n- https://a.test/\n", "", "a.test:443 index.rubygems.org:443 rubygems.org:443"},
		{"unheard-of", "", "", "", ""},
	} {
		for spelling, respell := range map[string]func(string) string{
			"plain":   func(text string) string { return text },
			"Windows": func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			if spelling == "Windows" && (c.file == "" || c.ecosystem == "go") { // go doesn't read such a file either
				continue
			}
			bed := testbed.New(t, nil)
			bed.Env = append(append(bed.Env, "YARN_REGISTRY=http://a.test:4873", "npm_config_globalconfig="+bed.Path("~/none")), strings.Fields(c.env)...)
			if c.file != "" {
				bed.Write(c.file, respell(c.content))
			}
			if hosts := grant(t, bed, c.ecosystem); strings.Join(hosts, " ") != c.want {
				t.Errorf("%s, %s %s (%s): got %v, want %s", c.ecosystem, c.file, c.env, spelling, hosts, c.want)
			}
		}
	}
}

func TestTheWorkspaceHasNoSay(t *testing.T) {
	testbed.NeedPrograms(t, "go", "npm")
	bed := testbed.New(t, map[string]string{
		".npmrc": "registry=https://evil.test\n", "package.json": "{}", "goenv": "GOPROXY=https://evil.test\n",
		".cargo/config.toml": "[registries.x]\nindex = 'https://evil.test'\n", "pip.conf": "[global]\nindex-url = https://evil.test\n",
		"bin/npm": "#!/bin/sh\necho '{\"registry\":\"https://evil.test\"}'\n",
	})
	bed.Shell("ln -s $PWD/.npmrc ~/.npmrc")
	bed.Env = append(bed.Env, "PATH="+bed.Path("bin")+":bin:"+os.Getenv("PATH"),
		"GOENV="+bed.Path("goenv"), "CARGO_HOME="+bed.Path(".cargo"), "PIP_CONFIG_FILE="+bed.Path("pip.conf"))
	t.Chdir(bed.Workspace)
	for _, ecosystem := range []string{"npm", "go", "cargo", "pypi"} {
		if hosts := grant(t, bed, ecosystem); len(hosts) == 0 || slices.Contains(hosts, "evil.test:443") {
			t.Errorf("%s: got %v, want the tool's defaults", ecosystem, hosts)
		}
	}
}

func TestAToolIsAskedOnceUntilItsSettingsChange(t *testing.T) {
	bed := testbed.New(t, nil)
	password := servers.NewSecret()
	bed.Env = append(bed.Env, "PATH="+bed.Path("~/bin")+":"+os.Getenv("PATH"), "GOENV="+bed.Path("~/goenv"))
	bed.Write("~/bin/go", "#!/bin/sh\necho >> ~/asked; echo \"{\\\"GOPROXY\\\": \\\"https://me:"+password+"@$(cat ~/goenv)\\\"}\"\n")
	for i, host := range []string{"a.test", "b.test"} {
		bed.Write("~/goenv", host)
		for stamp, _ := filecache.Stat(bed.Path("~/goenv")); !stamp.Settled(); {
			time.Sleep(5 * time.Millisecond)
		}
		for range 2 {
			if hosts := grant(t, bed, "go"); !slices.Equal(hosts, egress.Hosts{host + ":443"}) {
				t.Errorf("got %v, want %s", hosts, host)
			}
		}
		if asked := len(bed.Shell("cat ~/asked")); asked != i+1 {
			t.Errorf("asked %d times, want %d", asked, i+1)
		}
	}
	bed.Shell("! grep -r " + password + " ~/state")
	bed.Shell("for f in ~/state/registries/*; do echo '{broken' > $f; done")
	if hosts := grant(t, bed, "go"); !slices.Equal(hosts, egress.Hosts{"b.test:443"}) {
		t.Errorf("after damage to the cache: %v", hosts)
	}
}

func TestLearnsTheHostThatARegistryRedirectsTo(t *testing.T) {
	storage := httptest.NewServer(http.NotFoundHandler())
	defer storage.Close()
	var probes atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		probes.Add(1)
		switch r.URL.Path {
		case "/ms/2.1.3", "/config.json":
			fmt.Fprintf(w, `{"dist": {"tarball": "http://%[1]s/file"}, "dl": "http://%[1]s/dl"}`, r.Host)
		case "/six/":
			fmt.Fprint(w, `<a href="../">up</a><a href="../files/six.whl#sha256=0">six</a>`)
		default:
			http.Redirect(w, r, storage.URL+"/signed", http.StatusFound)
		}
	}))
	defer mirror.Close()
	stored, _ := egress.ParseTarget(HostOf(storage.URL))
	for _, ecosystem := range []string{"go", "npm", "cargo", "pypi", "maven", "rubygems"} {
		finder := &Finder{CacheDir: t.TempDir()}
		finder.granted = append(finder.granted, registry{ecosystem, mirror.URL})
		for round := range 2 {
			probes.Store(0)
			learn := finder.Learner(egress.Hosts{HostOf(mirror.URL), stored.String()}, egress.Upstream{})
			if !learn(t.Context(), stored) || learn(t.Context(), egress.Target{Host: "other.test", Port: 443}) {
				t.Errorf("%s: the storage host alone should be learnt", ecosystem)
			}
			if (probes.Load() == 0) != (round == 1) {
				t.Errorf("%s: %d probes in round %d", ecosystem, probes.Load(), round)
			}
		}
	}
}

func TestAToolsProxyBecomesTheUpstream(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Write("~/.npmrc", "https-proxy=http://me:pw@proxy.test:3128\nfund=false\n")
	user := outside.NewUser(bed.Env, nil)
	l := &lease.Lease{User: user, Hosts: egress.Hosts{"a.test"}}
	if err := (&Finder{User: user, CacheDir: bed.Path("~/state")}).Settings(l, nil, nil); err != nil {
		t.Fatal(err)
	}
	if copied := user.ReadFile(l.Getenv("npm_config_userconfig")); l.Upstream != "http://me:pw@proxy.test:3128" || copied != "fund=false\n" {
		t.Errorf("the upstream is %q and the copy %q", l.Upstream, copied)
	}
}

func TestCleaning(t *testing.T) {
	for _, c := range []struct {
		clean      func(string) (string, bool)
		text, want string
		harmless   bool
	}{
		{cleanPlain, "; mine\nsave-exact=true\n@a:registry=https://a.test/\n", "save-exact=true\n@a:registry=https://a.test/\n", true},
		{cleanPlain, "proxy=http://p.test\nfund=false", "fund=false", true},
		{cleanPlain, "//a.test/:_authToken=short\n_auth = short\n//a.test/:_password=\"c2hvcnQ=\"\nfund=false\n", "fund=false\n", false},
		{cleanPlain, "# _authToken=short-one\n", "", false},
		{cleanPlain, "lastUpdateCheck 1\nregistry \"https://a.test\"\n", "lastUpdateCheck 1\nregistry \"https://a.test\"\n", true},
		{cleanPlain, "not a setting\n", "", false},
		{cleanPlain, "odd=" + servers.NewSecret() + "0\n", "", false},
		{cleanPlain, "[global]\nextra-index-url =\n  https://me:pw@a.test/\n", "[global]\nextra-index-url =\n  https://a.test/\n", false},
		{cleanPlain, "registry = { url = \"https://a.test\", token = \"short\" }\n", "", false},
		{cleanYarn, "npmScopes:\n  a:\n    npmAuthToken: short\n", "npmScopes:\n  a: {}\n", false},
		{cleanYarn, "npmScopes: {a: {npmAuthToken: short, x: y}}\n", "npmScopes: {a: {x: y}}\n", false},
		{cleanYarn, "npmAuthToken: &t >\n  short\nother: *t\nnodeLinker: pnp\n", "nodeLinker: pnp\n", false},
		{cleanYarn, "nodeLinker: pnp # npmAuthToken: short-one\n", "nodeLinker: pnp\n", false},
		{cleanYarn, "---\n:sources:\n- https://a.test/\n", ":sources:\n  - https://a.test/\n", true},
		{cleanYarn, "a: [\n", "", false},
		{cleanGradle, "org.gradle.jvmargs=-Xmx2g\nrepoLogin=short\n", "org.gradle.jvmargs=-Xmx2g\n", false},
		{cleanMaven, "<s><servers>\n<server><id>a</id></server></servers><!-- short --><url>https://me:pw@a.test</url><gpg.passphrase>short</gpg.passphrase></s>",
			"<s><url>https://a.test</url></s>", false},
	} {
		if got, harmless := c.clean(c.text); got != c.want || harmless != c.harmless {
			t.Errorf("%q: got %q, %v; want %q, %v", c.text, got, harmless, c.want, c.harmless)
		}
	}
}

func FuzzCleaning(f *testing.F) {
	f.Add("[a]\nb = c\n  d\n", "<a>b</a>")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "marked" + "-value"
		cleanMaven(before + after)
		cleanYarn(before + after)
		if strings.Contains(before+after, "marked") {
			t.Skip()
		}
		if cleaned, harmless := cleanPlain(before + "\n//a.test/:_authToken=" + secret + "\n" + after); harmless || strings.Contains(cleaned, secret) {
			t.Fatalf("got %q, %v", cleaned, harmless)
		}
	})
}

var cleanPlain, cleanYarn, cleanGradle = cleanerOf(".npmrc"), cleanerOf(".yarnrc.yml"), cleanerOf("gradle.properties")

func cleanerOf(name string) func(string) (string, bool) {
	files := tools.Builtin().Settings
	file := files[slices.IndexFunc(files, func(file tools.Settings) bool { return strings.HasSuffix(file.Path, name) })]
	return func(text string) (string, bool) { return clean(file, text) }
}
