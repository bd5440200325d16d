package locations

import (
	"strings"
	"testing"
)

func mustFor(t *testing.T, env ...string) Dirs {
	t.Helper()
	dirs, err := For(env)
	if err != nil {
		t.Fatal(err)
	}
	return dirs
}

func TestDefaultsLieInTheHomeFolder(t *testing.T) {
	want := Dirs{
		Home:         "/home/u",
		Config:       "/home/u/.config/gatekeeper",
		State:        "/home/u/.local/state/gatekeeper",
		Cache:        "/home/u/.cache/gatekeeper",
		Runtime:      "/home/u/.local/state/gatekeeper/run",
		SystemPolicy: "/etc/gatekeeper/policy.toml",
		UserPolicy:   "/home/u/.config/gatekeeper/policy.toml",
		SpecDir:      "/home/u/.config/gatekeeper/commands",
		TrustFile:    "/home/u/.local/state/gatekeeper/trust.json",
		Socket:       "/home/u/.local/state/gatekeeper/run/daemon.sock",
	}
	if got := mustFor(t, "HOME=/old", "HOME=/home/u/", "HOMEBREW=x", "XDG_CONFIG_HOME=relative"); got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestVariablesMoveFiles(t *testing.T) {
	d := mustFor(t, "HOME=/h", "XDG_CONFIG_HOME=/c", "XDG_STATE_HOME=/s", "XDG_RUNTIME_DIR=/r", "GATEKEEPER_POLICY=/p.toml")
	got := strings.Join([]string{d.SpecDir, d.TrustFile, d.Socket, d.UserPolicy}, " ")
	if got != "/c/gatekeeper/commands /s/gatekeeper/trust.json /r/gatekeeper/daemon.sock /p.toml" || !d.UserPolicyNamed {
		t.Errorf("got %+v", d)
	}
}

func TestHomeMustBeAbsolute(t *testing.T) {
	for _, env := range [][]string{nil, {"HOME="}, {"HOME=u"}} {
		if _, err := For(env); err == nil {
			t.Errorf("%q: no error", env)
		}
	}
}

func TestSocketFits(t *testing.T) {
	deep := "/" + strings.Repeat("deep/", 30)
	a, b := mustFor(t, "HOME="+deep+"a"), mustFor(t, "HOME="+deep+"b")
	if a.CheckSocket() != nil || a.Socket == b.Socket {
		t.Errorf("deep home folders got %s and %s", a.Socket, b.Socket)
	}
	if mustFor(t, "HOME=/h", "GATEKEEPER_SOCKET="+deep+"s").CheckSocket() == nil {
		t.Error("an overlong named socket was accepted")
	}
}
