package tomldoc

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// plain gives a value as the library's decoder would. A fraction or date is nil.
func plain(v *Value) any {
	switch v.Kind {
	case String:
		return v.Text
	case Integer:
		return v.Int
	case Bool:
		return v.Text == "true"
	case Array:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, plain(item))
		}
		return items
	case Table:
		table := map[string]any{}
		for _, item := range v.Items {
			table[item.Key] = plain(item)
		}
		return table
	}
	return nil
}

func holdsOther(v *Value) bool {
	for _, item := range v.Items {
		if holdsOther(item) {
			return true
		}
	}
	return v.Kind == Other
}

// FuzzParse has the library's own decoder as its oracle.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"a = 1\nA = 0x1F\n[b.c]\nd.e = 'x'\n[b]\nf = [true, {g = \"\\u00e9\"}, []]", "[[r]]\na = 1\n[r.s]\n[[r]]\na = -2_0",
		"a = 1\na = 2", "[a]\n[a]", "a.b = 1\n[a]", "a = {b = 1}\na.c = 2", "a = []\n[[a]]", "[[a]]\n[a]", "[a.b]\n[a]\nb.c = 1",
		"a.b = 1\n[a.c]", "a = 010", "a = 9223372036854775808", "a = 1\n[a.b]", "a = ", "[a.b.c]\n[a]\nb.d = 1",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Parse("f", data)
		var located *Error
		if err != nil && (!errors.As(err, &located) || located.Line < 1 || located.Column < 1) {
			t.Fatalf("an error with no place: %v", err)
		}
		if err != nil || !bytes.Equal(ToUTF8(data), data) || holdsOther(got) {
			return
		}
		want := map[string]any{}
		if err := toml.Unmarshal(data, &want); err != nil || !reflect.DeepEqual(plain(got), want) {
			t.Fatalf("got %v; the library gives %v, %v", plain(got), want, err)
		}
	})
}

func TestPositions(t *testing.T) {
	root, err := Parse("f", []byte("# c\r\n[t]\r\n  k = [\r\n    'a', 22,\r\n true]"))
	if err != nil {
		t.Fatal(err)
	}
	k := root.Get("t").Get("k")
	got := []Position{k.KeyAt, k.Items[0].At, k.Items[1].At, k.Items[2].At}
	if want := []Position{{3, 3}, {4, 5}, {4, 10}, {5, 2}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSyntaxErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a = “b”": "straight quotes", "a =\u00a01": "U+00A0", "a = '\xe9'": "as UTF-8", "// a": "start with #", "a = 1\rb = 2": "LF or CRLF",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestQuoteReadsBack(t *testing.T) {
	const text = "a\"\\\n\x00\x1b\u200b é😀"
	if root, err := Parse("f", []byte("k = "+Quote(text))); err != nil || root.Get("k").Text != text {
		t.Errorf("%s: %v", Quote(text), err)
	}
}
