package gitrepo

import (
	"testing"
)

const hooksConfig = "[core]\n\thooksPath = hooks\n"

func TestHarmlessKeys(t *testing.T) {
	for now, want := range map[string]struct{ anyone, granted bool }{
		hooksConfig + "[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a.b": {true, true},
		hooksConfig + "[branch \"a\"]\nremote = https://example.com/x":            {false, true},
		hooksConfig + "[remote \"o\"]\nurl = git@example.com:x":                   {false, true},
		hooksConfig + "[remote \"o\"]\nurl = ext::sh -c x":                        {},
		hooksConfig + "[remote \"o\"]\nuploadpack = x":                            {},
		hooksConfig + "[submodule \"s\"]\nupdate = !x":                            {},
		hooksConfig + "[include]\npath = x":                                       {},
		hooksConfig + "[core]\nworktree = /":                                      {},
		hooksConfig + "[core]\nbare":                                              {},
		hooksConfig + "[broken":                                                   {},
		"":                                                                        {},
	} {
		anyone, granted := IsHarmlessChange("/app/.git/config", []byte(hooksConfig), []byte(now), false), IsHarmlessChange("/app/.git/config", []byte(hooksConfig), []byte(now), true)
		if anyone != want.anyone || granted != want.granted {
			t.Errorf("%q: harmless %v, with the grant %v", now, anyone, granted)
		}
	}
}

func FuzzNoHarmlessChangeMovesTheHooks(f *testing.F) {
	f.Add(hooksConfig + "[user]\nname = a\\\n[core]\nhookspath = b")
	f.Fuzz(func(t *testing.T, now string) {
		if !IsHarmlessChange("/app/.git/config", []byte(hooksConfig), []byte(now), true) {
			return
		}
		entries, _ := ParseConfig([]byte(now))
		for _, entry := range entries {
			if entry.Key == "core.hookspath" && entry.Value != "hooks" {
				t.Errorf("%q passed", now)
			}
		}
	})
}
