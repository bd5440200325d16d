package toolfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

const start = "version = 1\n[[tool]]\nname = \"x\"\n"

func read(text string) (*tools.Set, error) {
	passed := func(variable string, pass []string) bool { return tools.MatchAny(pass, variable) }
	set, _, err := AddUser(tools.Builtin(), "x.toml", []byte(text), passed)
	return set, err
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"version = 2\n[[tool]]":                                           "1:1: the file must start with version = 1",
		"version = 1\n[[tool]]":                                           `2:3: the table lacks the key "name"`,
		start + `cahce = []`:                                              `4:1: unknown key "cahce" (did you mean "cache"?)`,
		start + `system = ["/"]`:                                          `4:1: unknown key "system"`,
		start + `read = [1]`:                                              "4:9: read: want a string",
		start + `read = ["bin"]`:                                          "the tool has no home",
		start + `read = ["~/a/../.ssh"]`:                                  "is no plain path",
		start + `read = ["${X}/a"]`:                                       "must start with",
		start + `read = ["~/a/*"]`:                                        "is a pattern",
		start + `cache = ["$XDG_CONFIG_HOME"]`:                            "holds other tools' files too",
		start + `pass = ["*"]`:                                            "is no variable name",
		start + `set = { BASH_ENV = "x" }`:                                "no tool may set it",
		start + "read = [\"~/.x\"]\nsecret = [\"~/.x/key\"]":              "5:11: ~/.x/key lies in ~/.x",
		start + "[tool.credential]":                                       "in double brackets",
		start + "[[tool.credential]]\nhosts = [\"http://a\"]":             "is no host",
		start + "pass = [\"X_*\"]\n[[tool.credential]]\nenv = [\"X_ID\"]": "X_ID would be passed to every command",
	} {
		_, err := read(text)
		if err == nil || !strings.HasPrefix(err.Error(), "x.toml:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestAUsersToolAddsToACopy(t *testing.T) {
	before := fmt.Sprint(*tools.Builtin())
	text := "\ufeff" + start + "cache = \"objects\"\nhome = [\"$X_HOME\", \"~/.x\"]\ninherited = [\"a\"]\n"
	set, err := read(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := []tools.Cache{{Path: "$X_HOME/objects", Program: "x"}, {Path: "~/.x/objects", Program: "x"}}
	if got := set.Caches[len(tools.Builtin().Caches):]; !slices.Equal(got, want) || !set.Inherited.Has("a") {
		t.Errorf("got %v", got)
	}
	if fmt.Sprint(*tools.Builtin()) != before {
		t.Error("the built-in set has changed")
	}
}

func TestASpecOfAProgramNamedToolIsLeftAlone(t *testing.T) {
	if _, err := read("version = 1\n[tool]\ndoes = [\"code\"]\n"); err != nil {
		t.Error(err)
	}
}

func FuzzAddUser(f *testing.F) {
	f.Add(start + "home = [\"$A | ~/a\"]\nread = [\"b\"]\n[[tool.credential]]\nfiles = [\"macos:/c\"]\n")
	f.Fuzz(func(t *testing.T, text string) {
		set, err := read(text)
		if err != nil {
			return
		}
		for _, path := range slices.Concat(set.Read, set.Secret) {
			tools.Each(path, "/home", func(string) string { return "/v" }, func(place string) {
				if !strings.HasPrefix(place, "/") || strings.Contains(place+"/", "/../") {
					t.Errorf("%q stands for %q", path, place)
				}
			})
		}
	})
}
