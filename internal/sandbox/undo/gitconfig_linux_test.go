package undo

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

const config = "[core]\n\thooksPath = hooks\n"

func TestHarmlessKeys(t *testing.T) {
	for now, want := range map[string]struct{ anyone, granted bool }{
		config + "[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a.b": {true, true},
		config + "[branch \"a\"]\nremote = https://example.com/x":            {false, true},
		config + "[remote \"o\"]\nurl = git@example.com:x":                   {false, true},
		config + "[remote \"o\"]\nurl = ext::sh -c x":                        {},
		config + "[remote \"o\"]\nuploadpack = x":                            {},
		config + "[submodule \"s\"]\nupdate = !x":                            {},
		config + "[include]\npath = x":                                       {},
		config + "[core]\nworktree = /":                                      {},
		config + "[core]\nbare":                                              {},
		config + "[broken":                                                   {},
		"":                                                                   {},
	} {
		anyone, granted := onlyHarmlessKeysDiffer([]byte(config), []byte(now), false), onlyHarmlessKeysDiffer([]byte(config), []byte(now), true)
		if anyone != want.anyone || granted != want.granted {
			t.Errorf("%q: harmless %v, with the grant %v", now, anyone, granted)
		}
	}
}

func FuzzNoHarmlessChangeMovesTheHooks(f *testing.F) {
	f.Add(config + "[user]\nname = a\\\n[core]\nhookspath = b")
	f.Fuzz(func(t *testing.T, now string) {
		if !onlyHarmlessKeysDiffer([]byte(config), []byte(now), true) {
			return
		}
		entries, _ := gitrepo.ParseConfig([]byte(now))
		for _, entry := range entries {
			if entry.Key == "core.hookspath" && entry.Value != "hooks" {
				t.Errorf("%q passed", now)
			}
		}
	})
}
