package access_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access"
	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestNpmKeepsItsSettingsAndGetsItsTokenOnlyWithTheBundle(t *testing.T) {
	testbed.NeedPrograms(t, "npm")
	bed, token := testbed.New(t, nil), servers.NewSecret()
	registry := servers.Npm(t, token)
	bed.Write("~/.npmrc", "registry="+registry+"\nignore-scripts=true\nupdate-notifier=false\n"+strings.TrimPrefix(registry, "http:")+"/:_authToken="+token+"\n")

	c := open(t, bed, effect.Grant{Registries: []string{"npm"}})
	c.succeeds("npm config get ignore-scripts", "true")
	c.fails("npm view dep version", "E401")
	if c.holds(token) {
		t.Error("the token was lent with the registry alone")
	}

	c = open(t, bed, lend("npm"))
	c.succeeds("HOME="+bed.Home+" npm view dep version", "1.0.0")
	c.masks(token)
	if !c.holds(token) {
		t.Error("the token was not lent with the bundle")
	}
}

func TestPipGetsItsRegistrysNetrcLoginAndNoOther(t *testing.T) {
	testbed.NeedPrograms(t, "python3")
	bed, password, other := testbed.New(t, nil), servers.NewSecret(), servers.NewSecret()
	bed.Env = append(bed.Env, servers.Toolchains()...)
	bed.Write("~/.config/pip/pip.conf", "[global]\nindex-url = "+servers.PyPI(t, password)+"\ndisable-pip-version-check = true\n")
	bed.Write("~/.netrc", "machine 127.0.0.1 login me password "+password+"\nmachine other.invalid login me password "+other+"\n")
	c := open(t, bed, lend("pypi"), func(r *access.Request) { r.Named = []string{"other.invalid"} })
	c.succeeds("PIP_CONFIG_FILE="+bed.Path("~/.config/pip/pip.conf")+" python3 -m pip download --no-input dep", "Saved")
	c.masks(password)
	if c.holds(other) {
		t.Error("another host's login was lent")
	}
}

func TestHookInstallersAreOffOnlyWhereNoHookCouldBeSkipped(t *testing.T) {
	bed := testbed.New(t, nil)
	for line, want := range map[string]bool{"npm ci": true, "yarn;ls": true, "npm test": false, "npm ci;git commit": false, "npm ci;npm version": false} {
		c := open(t, bed, effect.Grant{}, func(r *access.Request) {
			for call := range strings.SplitSeq(line, ";") {
				r.Line.Commands = append(r.Line.Commands, &effect.Command{Name: strings.Fields(call)})
			}
		})
		if got := slices.Contains(c.Env, "HUSKY=0"); got != want {
			t.Errorf("%s: HUSKY=0 is set: %v", line, got)
		}
	}
}

func TestBunReadsItsFileUnlessThatHoldsASecret(t *testing.T) {
	bed := testbed.New(t, nil)
	bun := func(r *access.Request) { r.Line.Commands = []*effect.Command{{Name: []string{"bun", "test"}}} }
	for content, want := range map[string]bool{"telemetry = false\n": true, "#token = " + servers.NewSecret(): false} {
		bed.Write("~/.bunfig.toml", content)
		if got := slices.Contains(open(t, bed, effect.Grant{}, bun).Read, bed.Path("~/.bunfig.toml")); got != want {
			t.Errorf("%q is lent: %v", content, got)
		}
	}
}

func TestAFailureNamesTheLoginThatWasNotLent(t *testing.T) {
	testbed.NeedPrograms(t, "curl")
	registry := servers.PyPI(t, servers.NewSecret())
	for ecosystem, files := range map[string]map[string]string{
		"pypi":  {"~/.config/pip/pip.conf": "[global]\nindex-url = " + strings.Replace(registry, "//", "//me:"+servers.NewSecret()+"@", 1) + "\n"},
		"cargo": {"~/.cargo/config.toml": "[registries.a]\nindex = 'sparse+" + registry + "'\n", "~/.cargo/credentials.toml": "[registries.a]\n"},
	} {
		bed := testbed.New(t, nil)
		for name, content := range files {
			bed.Write(name, content)
		}
		for grant, want := range map[*effect.Grant]int{{Registries: []string{ecosystem}}: 1, {Credentials: []string{ecosystem}}: 0} {
			c := open(t, bed, *grant)
			if notes := c.Explain(); len(notes) > 0 {
				t.Errorf("%s, before any request: %q", ecosystem, notes)
			}
			c.fails("curl -fsS --noproxy '' "+registry, "401")
			if notes := c.Explain(); len(notes) != want || want > 0 && !strings.Contains(notes[0], `credentials = ["`+ecosystem) {
				t.Errorf("%+v: %q", grant, notes)
			}
		}
	}
}

func TestCargosCertificatesAreLent(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Write("~/company.pem", "-----BEGIN CERTIFICATE-----\n")
	bed.Write("~/.cargo/config.toml", "[http]\ncainfo = '"+bed.Path("~/company.pem")+"'\n")
	if c := open(t, bed, effect.Grant{Registries: []string{"cargo"}}); !slices.Contains(c.Read, bed.Path("~/company.pem")) {
		t.Errorf("lent %q", c.Read)
	}
}

func TestUvGetsACopyOnlyOfSettingsThatHoldALogin(t *testing.T) {
	bed, secret := testbed.New(t, nil), servers.NewSecret()
	code := func(r *access.Request) { r.Line.Effects = []effect.Effect{{Kind: effect.ProjectCode}} }
	file := bed.Path("~/.config/uv/uv.toml")
	bed.Write("~/.config/uv/uv.toml", "index-url = 'https://me:"+secret+"@index.invalid/simple'\n")
	c := open(t, bed, effect.Grant{}, code)
	c.succeeds("cat ${XDG_CONFIG_DIRS%%:*}/uv/uv.toml", "https://index.invalid/simple")
	if !slices.Contains(c.Hide, file) {
		t.Errorf("hidden: %q", c.Hide)
	}
	bed.Write("~/.config/uv/uv.toml", "index-url = 'https://index.invalid/simple'\n")
	if c = open(t, bed, effect.Grant{}, code); len(c.Hide)+len(c.Read) > 0 {
		t.Errorf("with no login: %+v", c.Kit)
	}
}
