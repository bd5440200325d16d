// Package shellword quotes words for a shell.
//
// It uses bytes and not strings, because package early needs it before strings is initialised.
package shellword

import "bytes"

const (
	// plainEverywhere needs no quotes in sh, bash, zsh or fish.
	plainEverywhere = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@"
	plainInBash     = plainEverywhere + "=%^~"
)

// Quote makes one word of text for bash, with quotes only if it needs them.
func Quote(text string) string {
	if IsPlain(text) {
		return text
	}
	return Enclose(text)
}

// IsPlain reports whether bash reads text as itself.
func IsPlain(text string) bool {
	word := []byte(text)
	expandsTilde := bytes.HasPrefix(word, []byte("~")) || bytes.Contains(word, []byte("=~")) || bytes.Contains(word, []byte(":~"))
	return consistsOf(text, plainInBash) && !expandsTilde
}

// Join quotes each word for bash, and puts spaces between them.
func Join(words ...string) string { return join(words, Quote) }

// JoinForAnyShell is Join for the shell that an agent starts, which may be sh, bash, zsh or fish.
func JoinForAnyShell(words ...string) string {
	return join(words, func(word string) string {
		if consistsOf(word, plainEverywhere) {
			return word
		}
		return Enclose(word)
	})
}

// Enclose always quotes text, in a way that all four shells read alike. Text must hold no NUL.
func Enclose(text string) string {
	if text == "" {
		return "''"
	}
	var word []byte
	open := false
	for i := range len(text) {
		bare := text[i] == '\'' || escapesInFish(text[i:])
		if bare == open {
			word = append(word, '\'')
			open = !open
		}
		if bare {
			word = append(word, '\\')
		}
		word = append(word, text[i])
	}
	if open {
		word = append(word, '\'')
	}
	return string(word)
}

// escapesInFish reports whether text starts with a backslash that would come
// before a quote or another backslash. Fish reads those as escapes even inside
// single quotes.
func escapesInFish(text string) bool {
	return text[0] == '\\' && (len(text) == 1 || text[1] == '\\' || text[1] == '\'')
}

func consistsOf(text, characters string) bool {
	return text != "" && len(bytes.TrimLeft([]byte(text), characters)) == 0
}

func join(words []string, quote func(string) string) string {
	var line []byte
	for i, word := range words {
		if i > 0 {
			line = append(line, ' ')
		}
		line = append(line, quote(word)...)
	}
	return string(line)
}
