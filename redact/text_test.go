package redact

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`grep "é\n" 日本語`:              `grep "é\n" 日本語`,
		"rm x\r\x1b[2Kls\n\t\x00\x7f": `rm x\r\x1b[2Kls\n\t\x00\x7f`,
		"a\u202eb\u200b\u009b\u3164":  `a\u202eb\u200b\u009b\u3164`,
		"\xff\U000E0041\u00a0":        `\xff\U000e0041\u00a0`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestHasPlaceholder(t *testing.T) {
	for text, want := range map[string]bool{
		"KEY=" + placeholder("jwt"):              true,
		`s/x/\` + placeholderOpen + `jwt\]/`:     true,
		placeholder(kindOf("")):                  true,
		placeholder(kindOf("/é")):                true,
		"[REDACTED] [REDACTED:jwt]":              false,
		"grep '" + placeholderOpen + "' out.txt": false,
	} {
		if HasPlaceholder(text) != want {
			t.Errorf("HasPlaceholder(%q) is %v", text, !want)
		}
	}
}

func TestCapKeepsHeadAndTail(t *testing.T) {
	text := newFaker(1).text(alnum, 5000)
	for _, limit := range []int{0, 1, 100, 4999, 5000} {
		for _, size := range []int{1, 7, 5000} {
			var out strings.Builder
			c := NewCap(&out, int64(limit))
			for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = c.Write([]byte(rest[:min(size, len(rest))]))
			}
			if err := c.Close(); err != nil {
				t.Fatal(err)
			}
			got, cut := out.String(), len(text)-limit
			if limit == 0 || cut == 0 {
				if got != text || c.cut != 0 {
					t.Errorf("limit %d changed the text", limit)
				}
			} else if !strings.HasPrefix(got, fmt.Sprintf("%s\n[gatekeeper: %d bytes ", text[:limit-limit/2], cut)) ||
				!strings.HasSuffix(got, "]\n"+text[len(text)-limit/2:]) || c.cut != int64(cut) {
				t.Errorf("limit %d, writes of %d: %.300q", limit, size, got)
			}
		}
	}
}

func TestCapSplitsNoSecretPlaceholderOrCharacter(t *testing.T) {
	secret := "ghp" + "_" + newFaker(1).text(alnum, 36)
	for limit := range int64(300) {
		var out strings.Builder
		c := NewCap(&out, limit)
		w := new(Redactor).Writer(c)
		_, _ = w.Write([]byte(strings.Repeat("日本 "+secret+"\n", 20)))
		_, _ = w.Close(), c.Close()
		rest := strings.ReplaceAll(out.String(), placeholder("github-pat"), "")
		if leaks(rest, secret, 4) || leaks(rest, placeholder("github-pat"), 4) || !utf8.ValidString(rest) {
			t.Fatalf("limit %d: %q", limit, out.String())
		}
	}
}
