package literal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		`"a\"b\n" rest`: "a\"b\n", `r'a\n' rest`: `a\n`, `"""a"b""" rest`: `a"b`, `f"a{b}" rest`: "a" + shellparse.Anything,
	} {
		if got, rest, ok := literal.String(text); got != want || rest != " rest" || !ok {
			t.Errorf("%s: got %q, %q, %v", text, got, rest, ok)
		}
	}
}

func TestFields(t *testing.T) {
	if got, closed := literal.Fields(`a 'b c' "" d\ e`); !closed || !slices.Equal(got, []string{"a", "b c", "", "d e"}) {
		t.Errorf("got %q, %v", got, closed)
	}
	if _, closed := literal.Fields(`a 'b`); closed {
		t.Error("an open quote counts as closed")
	}
}

func FuzzRestIsTheEndOfTheText(f *testing.F) {
	f.Add(`f"a{b}\"" [^]/[:alpha:]]/ x`)
	f.Fuzz(func(t *testing.T, text string) {
		literal.Fields(text)
		_, afterString, _ := literal.String(text)
		afterRegexp, _ := literal.SkipPast(text, '/', true)
		if !strings.HasSuffix(text, afterString) || !strings.HasSuffix(text, afterRegexp) {
			t.Errorf("%q leaves %q and %q", text, afterString, afterRegexp)
		}
	})
}
