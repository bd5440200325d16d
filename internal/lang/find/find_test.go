package find_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/find"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func read(text string) find.Search {
	var args []find.Word
	for field := range strings.FieldsSeq(text) {
		args = append(args, shellparse.NewWord(field))
	}
	return find.Read(args, func(primary string) (int, bool) {
		if slices.Contains(strings.Fields("-name -iname -path -ipath -regex -iregex -type"), primary) {
			return 1, true
		}
		return 0, false
	})
}

func TestNames(t *testing.T) {
	for text, want := range map[string][]string{
		". -name a -o -name b":             {"a", "b"},
		". ( -name a -o -name b ) -delete": {"a", "b"},
		". -iname a1":                      {"[aA]1"},
		". ! -name a -delete":              nil,
		". -name a -o -empty":              nil,
		". -print -name a":                 nil,
	} {
		if got := read(text).Names; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestValuesAreNoPrimaries(t *testing.T) {
	s := read("-L a b -name -delete -exec echo + -delete {} + -print")
	if len(s.Roots) != 2 || len(s.Primaries) != 3 || !s.Primaries[1].Runs || len(s.Primaries[1].Values) != 4 {
		t.Errorf("got %+v", s)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(". ( -name a -o -iname b ) -exec rm {} ;")
	f.Fuzz(func(t *testing.T, text string) {
		read(text).Selector()(find.File{Path: "./a"})
		if len(read(text).Roots) == 0 {
			t.Errorf("%q has no root", text)
		}
	})
}
