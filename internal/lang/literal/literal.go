// Package literal reads the tokens that several languages share: strings, regular expressions and names.
//
// As in all readers of languages, [shellparse.Anything] stands for text that is unknown until run time.
package literal

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A bracket expression that is still open after so many bytes ends the reading, which keeps it linear.
const maxOpenBracket = 256

// IsWordLetter reports whether a letter can be part of a name or number.
func IsWordLetter(letter byte) bool {
	return letter == '_' || letter >= 'a' && letter <= 'z' || letter >= 'A' && letter <= 'Z' ||
		letter >= '0' && letter <= '9'
}

// String reads the string that text starts with. What it interpolates is unknown.
func String(text string) (value, rest string, ok bool) {
	body := strings.TrimLeft(text, "fbr")
	prefix := text[:len(text)-len(body)]
	if body == "" || len(prefix) > 2 || !strings.Contains("\"'`", body[:1]) {
		return "", text, false
	}
	closing := body[:1]
	if triple := strings.Repeat(closing, 3); strings.HasPrefix(body, triple) &&
		!strings.HasPrefix(body, triple+closing) &&
		strings.Contains(body[3:], triple) {
		closing = triple
	}
	var out []byte
	for i := len(closing); i < len(body); i++ {
		interpolates := body[i] == '{' && strings.Contains(prefix, "f") ||
			closing == "`" && strings.HasPrefix(body[i:], "${")
		end := 0
		if interpolates {
			end = strings.IndexByte(body[i:min(len(body), i+256)], '}')
		}
		switch {
		case strings.HasPrefix(body[i:], closing):
			return string(out), body[i+len(closing):], true
		case end > 0:
			out, i = append(out, shellparse.Anything...), i+end
		case body[i] == '\\' && i+1 < len(body) && !strings.Contains(prefix, "r"):
			i++
			out = append(out, unescaped(body[i])...)
		default:
			out = append(out, body[i])
		}
	}
	return "", text, false
}

func unescaped(letter byte) string {
	switch {
	case letter == 'n':
		return "\n"
	case letter == 't':
		return "\t"
	case slices.Contains([]byte("xu01234567"), letter):
		return shellparse.Anything
	}
	return string([]byte{letter})
}

// SkipPast returns what follows the next delimiter. In a regular expression, none counts inside brackets.
func SkipPast(text string, delimiter byte, isRegexp bool) (rest string, ok bool) {
	for i := 0; i < len(text); i++ {
		switch letter := text[i]; {
		case letter == delimiter:
			return text[i+1:], true
		case letter == '\\':
			i++
		case letter == '[' && isRegexp:
			if length, closed := bracketLength(text[i+1:]); closed {
				i += length
			} else if length > maxOpenBracket {
				return "", false
			}
		}
	}
	return "", false
}

// bracketLength measures a bracket expression from after its [, up to its ] or the end of the line.
func bracketLength(text string) (length int, closed bool) {
	i := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text, "^"), "]"))
	for ; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == ']' {
			return i + 1, true
		}
		if strings.HasPrefix(text[i:], "[:") {
			if end := strings.Index(text[i:min(len(text), i+len("[:xdigit:]"))], ":]"); end > 0 {
				i += end + 1
			}
		}
	}
	return i, false
}

// Fields splits text into words as git does an alias, and env -S its string. It reports whether all quotes close.
func Fields(text string) (words []string, closed bool) {
	var current []byte
	var open byte
	started := false
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || open == 0 && strings.IndexByte(" \t\n", text[i]) >= 0:
			if started {
				words = append(words, string(current))
			}
			current, started = current[:0], false
			continue
		case text[i] == '\\' && open != '\'' && i+1 < len(text):
			i++
			current = append(current, text[i])
		case open == 0 && (text[i] == '\'' || text[i] == '"'):
			open = text[i]
		case open != 0 && text[i] == open:
			open = 0
		default:
			current = append(current, text[i])
		}
		started = true
	}
	return words, open == 0
}
