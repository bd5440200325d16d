package redact

import "strings"

// placeholderOpen is long so that no other tool's output or source holds it:
// text with a placeholder in it may not be written to a file.
const placeholderOpen = "[REDACTED-BY-GATEKEEPER:"

func appendPlaceholder(out []byte, kind string) []byte {
	return append(append(append(out, placeholderOpen...), kind...), ']')
}

// HasPlaceholder reports whether text holds a placeholder that a [Redactor]
// writes. Such text, saved to a file, would replace the real secret.
func HasPlaceholder(text string) bool {
	for {
		_, rest, found := strings.Cut(text, placeholderOpen[1:])
		if !found {
			return false
		}
		// The brackets are not required: sed and echo would have them escaped.
		if rest != "" && isWord(rest[0]) {
			return true
		}
		text = rest
	}
}

// kindOf makes a value's name fit to stand in a placeholder.
func kindOf(name string) string {
	kind := []byte(name[:min(len(name), 64)])
	for i, c := range kind {
		if !isWord(c) && (i == 0 || c != '-' && c != '.') {
			kind[i] = '_'
		}
	}
	if len(kind) == 0 {
		return "secret"
	}
	return string(kind)
}
