package tomldoc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// ToUTF8 drops a byte order mark and decodes UTF-16, as Windows editors save files.
func ToUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}

// hintAt names a cause of a syntax error that is hard to see in an editor.
func hintAt(rest []byte) string {
	switch r, size := utf8.DecodeRune(rest); {
	case r == utf8.RuneError && size == 1:
		return " (save the file as UTF-8)"
	case strings.ContainsRune("“”‘’„", r):
		return " (use straight quotes)"
	case r == '\r':
		return " (end lines with LF or CRLF)"
	case r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)):
		return fmt.Sprintf(" (remove the invisible character %U)", r)
	case r == '/':
		return " (comments start with #)"
	}
	return ""
}

// Quote writes text as a TOML string. Go's own quoting has escapes that TOML lacks.
func Quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\U%08X`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String() + `"`
}

// Key writes name as one part of a TOML key.
func Key(name string) string {
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		return Quote(name)
	}
	return name
}

// QuoteAll writes texts as a TOML array.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Suggest ends a message about an unknown word: with the known word that was
// likely meant, or else with all of them.
func Suggest(word string, known []string) string {
	best, least := "", 2+len(word)/5
	if len(word) < 64 {
		for _, candidate := range known {
			if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
				best, least = candidate, d
			}
		}
	}
	if best != "" {
		return fmt.Sprintf("(did you mean %q?)", best)
	}
	return "(use one of: " + strings.Join(known, ", ") + ")"
}

// distance counts the edits from a to b. Swapping two neighbours is one edit.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			if a[i-1] == b[j-1] {
				d[i][j] = d[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
