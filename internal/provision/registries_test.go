package provision_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/peers"
	"github.com/gatekeeper/gatekeeper/internal/provision"
	"github.com/gatekeeper/gatekeeper/internal/testbed"
)

func TestNpmKeepsItsSettingsAndGetsItsTokenOnlyWithTheBundle(t *testing.T) {
	testbed.NeedPrograms(t, "npm")
	bed, token := testbed.New(t, nil), peers.NewSecret()
	registry := peers.Npm(t, token)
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
	bed, password, other := testbed.New(t, nil), peers.NewSecret(), peers.NewSecret()
	bed.Env = append(bed.Env, peers.Toolchains()...)
	bed.Write("~/.config/pip/pip.conf", "[global]\nindex-url = "+peers.PyPI(t, password)+"\ndisable-pip-version-check = true\n")
	bed.Write("~/.netrc", "machine 127.0.0.1 login me password "+password+"\nmachine other.invalid login me password "+other+"\n")
	c := open(t, bed, lend("pypi"), func(r *provision.Request) { r.Named = []string{"other.invalid"} })
	c.succeeds("PIP_CONFIG_FILE="+bed.Path("~/.config/pip/pip.conf")+" python3 -m pip download --no-input dep", "Saved")
	c.masks(password)
	if c.holds(other) {
		t.Error("another host's login was lent")
	}
}

func TestHookInstallersAreOffOnlyWhereNoHookCouldBeSkipped(t *testing.T) {
	bed := testbed.New(t, nil)
	for line, want := range map[string]bool{"npm ci": true, "yarn;ls": true, "npm test": false, "npm ci;git commit": false, "npm ci;npm version": false} {
		c := open(t, bed, effect.Grant{}, func(r *provision.Request) {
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
	bun := func(r *provision.Request) { r.Line.Commands = []*effect.Command{{Name: []string{"bun", "test"}}} }
	for content, want := range map[string]bool{"telemetry = false\n": true, "#token = " + peers.NewSecret(): false} {
		bed.Write("~/.bunfig.toml", content)
		if got := slices.Contains(open(t, bed, effect.Grant{}, bun).Read, bed.Path("~/.bunfig.toml")); got != want {
			t.Errorf("%q is lent: %v", content, got)
		}
	}
}
