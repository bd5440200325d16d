// Package shellword writes words for the shell that an agent starts, which may
// be sh, bash, zsh or fish.
package shellword

import "strings"

// Join quotes each word, and puts spaces between them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Quote makes one word of text, which must hold no NUL.
func Quote(text string) string {
	if text == "" {
		return "''"
	}
	if strings.IndexFunc(text, needsQuotes) < 0 {
		return text
	}
	var word strings.Builder
	open := false
	for i := range len(text) {
		bare := text[i] == '\'' || escapesInFish(text[i:])
		if bare == open {
			word.WriteByte('\'')
			open = !open
		}
		if bare {
			word.WriteByte('\\')
		}
		word.WriteByte(text[i])
	}
	if open {
		word.WriteByte('\'')
	}
	return word.String()
}

// escapesInFish reports whether text starts with a backslash that would come
// before a quote or another backslash. Fish reads those as escapes even inside
// single quotes.
func escapesInFish(text string) bool {
	return text == `\` || strings.HasPrefix(text, `\\`) || strings.HasPrefix(text, `\'`)
}

func needsQuotes(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-./:,+@", r)
	return !plain
}
