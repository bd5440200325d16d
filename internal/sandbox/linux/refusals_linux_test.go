package linux

import (
	"path/filepath"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

func TestAnAddressIsSpelledOut(t *testing.T) {
	got, ok := brokerRefusal(&wire.Message{Number: wire.RefusedAddress, Text: "\x01\xbb\xc0\x00\x02\x01"})
	if want := (sandbox.Refusal{Kind: sandbox.RefusedHost, Target: "192.0.2.1:443"}); !ok || got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPathIsNotCutAtASpace(t *testing.T) {
	if got := pathsIn("error: failed to delete '/a/my app/b': Read-only file system"); len(got) != 1 || got[0] != "/a/my app/b" {
		t.Errorf("got %q", got)
	}
}

func TestSignalsAndStreamsAreNotTakenForPaths(t *testing.T) {
	p := pathErrors{launch: &wire.Launch{}, dirs: []string{t.TempDir()}}
	if got := p.in([]byte("pkill: killing pid 7 failed: Operation not permitted\nsh: 1: cannot create /dev/stderr: Permission denied\n")); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func FuzzNothingGrantedCountsAsRefused(f *testing.F) {
	f.Add("open /etc/passwd: permission denied\n")
	f.Add("Error: EROFS: read-only file system, open '../a b'")
	f.Add("java.io.FileNotFoundException: /x (Permission denied)")
	f.Fuzz(func(t *testing.T, output string) {
		p := pathErrors{launch: &wire.Launch{Write: []string{"/"}}, mounts: true, dirs: []string{"/usr"}}
		if found := p.in([]byte(output)); len(found) > 0 {
			t.Errorf("found %v", found)
		}
		p.launch.Write = nil
		for _, refusal := range p.in([]byte(output)) {
			if !filepath.IsAbs(refusal.Target) {
				t.Errorf("found %v", refusal)
			}
		}
	})
}
