package jq_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/jq"
)

func TestSelectsID(t *testing.T) {
	for text, want := range map[string]bool{
		".[].number": true, ".[] | select(.a == 1) | .id": true, ".title": false, ".title, .id": false,
	} {
		if jq.SelectsID(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzSelectsID(f *testing.F) {
	f.Add("a | b")
	f.Fuzz(func(t *testing.T, text string) {
		if jq.SelectsID(text+" | .title") || jq.Counts(text+" | .title") {
			t.Errorf("misread with %q", text)
		}
	})
}
