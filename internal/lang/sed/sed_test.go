package sed_test

import (
	"reflect"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/sed"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func TestRead(t *testing.T) {
	for program, want := range map[string][]action.Action{
		`s/[/]w x/y/g; 1,/w/d`:     nil,
		`s/[[:alpha:]/]/y/`:        nil,
		"a w text\np":              nil,
		"s/a/b/w out\n2r in":       {{Kind: action.Write, Text: "out"}, {Kind: action.Read, Text: "in"}},
		`:a; $!ba; e git push`:     {{Kind: action.Shell, Text: "git push"}},
		`s/a/b/e`:                  {{Kind: action.RunInput}},
		"w " + shellparse.Anything: {{Kind: action.Write, Text: shellparse.Anything}},
		`s/a/b`:                    {{Kind: action.Unread}},
	} {
		if got := sed.Read(program); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, want %v", program, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("1,/a/{s/[/]/b/w out\n}")
	f.Fuzz(func(t *testing.T, program string) {
		for _, act := range sed.Read(program) {
			if act.Kind == "" || len(act.Text) > len(program)+len("/home/u") {
				t.Errorf("%q gave %v", program, act)
			}
		}
	})
}
