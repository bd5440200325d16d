package jsonedit

import (
	"reflect"
	"strings"
	"testing"
)

func TestAddFollowsTheFileAndDeleteRestoresIt(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"empty":          {"{}\n", "{\n  \"new\": [\n    1\n  ]\n}\n"},
		"tabs":           {"{\n\t\"z\": 1,\n\t\"a\": 2\n}", "{\n\t\"z\": 1,\n\t\"a\": 2,\n\t\"new\": [\n\t\t1\n\t]\n}"},
		"one line":       {`{"a":1.50}`, `{"a":1.50, "new": [1]}`},
		"last comment":   {"{\n \"a\": 1 // why\n}", "{\n \"a\": 1, // why\n \"new\": [\n  1\n ]\n}"},
		"only a comment": {"{\n  // none\n}", "{\n  // none\n  \"new\": [\n    1\n  ]\n}"},
		"trailing comma": {"{\n \"a\": 1,\n}", "{\n \"a\": 1,\n \"new\": [\n  1\n ],\n}"},
		"windows":        {"\ufeff{\r\n \"a\": 1 // b\r\n}\r\n", "\ufeff{\r\n \"a\": 1, // b\r\n \"new\": [\r\n  1\r\n ]\r\n}\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			doc := parse(t, c.before)
			if err := doc.Root().Add("new", []int{1}); err != nil || string(doc.Bytes()) != c.after {
				t.Fatalf("got %q, %v; want %q", doc.Bytes(), err, c.after)
			}
			doc = parse(t, c.after)
			if doc.Root().Delete("new"); string(doc.Bytes()) != c.before {
				t.Errorf("got %q, want %q", doc.Bytes(), c.before)
			}
		})
	}
}

func TestRemoveKeepsTheCommentAbove(t *testing.T) {
	doc := parse(t, "{\"a\": [\n // mine\n 1, 2]}")
	doc.Root().Get("a").Remove(0)
	if got := doc.Bytes(); !strings.Contains(string(got), "// mine") || len(parse(t, string(got)).Root().Get("a").Items()) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestLastOfTwoNamesCounts(t *testing.T) {
	if got := parse(t, `{"a": "first", "\u0061": "last"}`).Root().Get("a").Text(); got != "last" {
		t.Errorf("got %q", got)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": }":            "line 2",
		"[]":                     "not an object",
		"\xff\xfe{\x00}\x00":     "UTF-16",
		strings.Repeat("[", 1e7): "nested",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add("{\n \"a\": 1 /* b */, // c\n \"d\": [1,],\n}")
	f.Add(`{"a":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse([]byte(text))
		if err != nil || doc.Root().Get("new").Exists() {
			return
		}
		before := doc.Root().Value()
		if err := doc.Root().Add("new", map[string]string{"k": "v"}); err != nil {
			t.Fatal(err)
		}
		doc = parse(t, string(doc.Bytes()))
		if doc.Root().Get("new").Get("k").Text() != "v" {
			t.Fatalf("not added: %q", doc.Bytes())
		}
		doc.Root().Delete("new")
		if after := parse(t, string(doc.Bytes())).Root().Value(); !reflect.DeepEqual(after, before) {
			t.Fatalf("%v became %v", before, after)
		}
		doc.Root().Delete("a")
		parse(t, string(doc.Bytes()))
	})
}

func parse(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return doc
}
