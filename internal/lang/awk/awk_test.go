package awk_test

import (
	"reflect"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/awk"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func TestRead(t *testing.T) {
	for program, want := range map[string][]action.Action{
		`$1 > 3 { print ($2 > 4), a / 2 } # system("x")`: nil,
		`/"|>/ { print > "out" }`:                        {{Kind: action.Write, Text: "out"}},
		`{ print > "part" $1 }`:                          {{Kind: action.Write, Text: "part" + shellparse.Anything}},
		`{ getline x < "in"; system("ls") }`:             {{Kind: action.Read, Text: "in"}, {Kind: action.Shell, Text: "ls"}},
		`{ "date" | getline }`:                           {{Kind: action.Shell, Text: "date"}},
		`{ print > "/inet/tcp/0/a/1" }`:                  {{Kind: action.Connect, Text: "/inet/tcp/0/a/1"}},
		`{ print "open }`:                                {{Kind: action.Unread}},
	} {
		if got := awk.Read(program); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, want %v", program, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`/a/ { print $1 > "out"; "date" | getline }`)
	f.Fuzz(func(t *testing.T, program string) {
		for _, act := range awk.Read(program) {
			if act.Kind == "" || len(act.Text) > len(program)+len("/home/u") {
				t.Errorf("%q gave %v", program, act)
			}
		}
	})
}
