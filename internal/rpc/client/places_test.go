package client

import (
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

func TestUsualSocketAgreesWithLocations(t *testing.T) {
	if UsualSocket([]string{"HOME=/home/u"}) == "" {
		t.Error("the commonest case is left to the slow path")
	}
	name := rapid.SampledFrom([]string{"HOME=", "HOME=", "HOMEX=", "XDG_RUNTIME_DIR=", "XDG_STATE_HOME=", "GATEKEEPER_SOCKET="})
	path := rapid.SampledFrom([]string{"", "/", "/a", "/a/", "/b/../c", "b", "/" + strings.Repeat("d", 63), "/" + strings.Repeat("d", 80)})
	rapid.Check(t, func(t *rapid.T) {
		env := rapid.SliceOf(rapid.Custom(func(t *rapid.T) string { return name.Draw(t, "name") + path.Draw(t, "path") })).Draw(t, "env")
		dirs, _ := locations.For(env)
		if got := UsualSocket(env); got != "" && filepath.Clean(got) != dirs.Socket {
			t.Errorf("got %s, and locations has %q", got, dirs.Socket)
		}
	})
}
