package redact

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"
)

// escapings say how programs write a value's punctuation: the characters in
// backslashed get a backslash, and pairs has each other one with its replacement.
var escapings = []struct {
	backslashed string
	pairs       []string
}{
	{pairs: []string{`'`, `'\''`}},              // set -x, declare, most quoters
	{pairs: []string{`'`, `'"'"'`}},             // Python's shlex, dash
	{backslashed: "\\\"$`"},                     // export -p
	{backslashed: " \\'\"$`!&()*,;<>?[]^{|}"},   // printf %q
	{backslashed: `\'`},                         // repr, $'...', MySQL
	{backslashed: `\"`},                         // C, Go, TOML, JSON
	{backslashed: `\"/`},                        // PHP's JSON
	{backslashed: `/`},                          // sed
	{backslashed: `\'"`},                        // addslashes
	{backslashed: `\`},                          // a string in the other quotes
	{backslashed: `\:=#!`},                      // Java's properties
	{pairs: []string{`\`, `\\\\`, `"`, `\\\"`}}, // JSON in JSON
	{pairs: []string{`'`, `''`}},                // SQL, YAML
	{pairs: []string{`"`, `""`}},                // CSV
	{pairs: []string{`$`, `$$`}},                // compose, make
	{pairs: []string{`%`, `%%`}},                // Python's configparser
	{backslashed: `\"`, pairs: []string{"<", `\u003c`, ">", `\u003e`, "&", `\u0026`}}, // Go's JSON
}

// entityQuotes are the ways in which HTML and XML writers spell " and '.
var entityQuotes = [][2]string{
	{`"`, `'`}, {"&quot;", `'`}, {"&quot;", "&apos;"}, {"&quot;", "&#39;"}, {"&quot;", "&#039;"}, {"&quot;", "&#x27;"},
	{"&#34;", "&#39;"},
}

// spellings returns a value as it is and in each common escaping. Many are the same.
func spellings(value string) []string {
	if all([]byte(value), isName) {
		return []string{value}
	}
	query := url.QueryEscape(value)
	percent := strings.ReplaceAll(query, "+", "%20")
	found := []string{
		value, query, percent, lowerEscapes(percent), strings.ReplaceAll(percent, "%2F", "/"), url.PathEscape(value),
		escaped(percent, "", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*"), // encodeURIComponent
		escaped(query, "", "%2A", "*", "~", "%7E"),                                       // a browser's form
	}
	controls := []string{"\n", `\n`, "\r", `\r`, "\t", `\t`}
	for _, e := range escapings {
		if e.backslashed == "" {
			found = append(found, escaped(value, "", e.pairs...))
		} else {
			found = append(found, escaped(escaped(value, e.backslashed, e.pairs...), "", controls...))
		}
	}
	for _, quotes := range entityQuotes {
		found = append(found, escaped(value, "", "&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, quotes[0], `'`, quotes[1]))
	}
	return append(found, asciiJSON(escaped(escaped(value, `\"`), "", controls...)))
}

// escaped does the work of a strings.Replacer, which is slow to build for one short text.
func escaped(text, backslashed string, pairs ...string) string {
	out := make([]byte, 0, len(text)+8)
next:
	for i := 0; i < len(text); i++ {
		for p := 0; p < len(pairs); p += 2 {
			if text[i] == pairs[p][0] && strings.HasPrefix(text[i:], pairs[p]) {
				out, i = append(out, pairs[p+1]...), i+len(pairs[p])-1
				continue next
			}
		}
		if isOneOf(text[i], backslashed) {
			out = append(out, '\\')
		}
		out = append(out, text[i])
	}
	return string(out)
}

func asciiJSON(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit >= ' ' && unit < 0x80 {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

func lowerEscapes(escaped string) string {
	text := []byte(escaped)
	for i := range text {
		if isUpper(text[i]) && (byteAt(text, i-1) == '%' || byteAt(text, i-2) == '%') {
			text[i] |= 0x20
		}
	}
	return string(text)
}
