package graphql_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/graphql"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func TestMayMutate(t *testing.T) {
	for text, want := range map[string]bool{
		"{ mutations }": false, "query A{a},mutation{b}": true, "{" + shellparse.Anything: true,
	} {
		if graphql.MayMutate(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzMayMutate(f *testing.F) {
	f.Add("a | b")
	f.Fuzz(func(t *testing.T, text string) {
		if !graphql.MayMutate(text + "\nmutation { a }") {
			t.Errorf("misread with %q", text)
		}
	})
}
