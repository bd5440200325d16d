package shellparse

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// These stand in a word's text for the parts that are unknown until run time.
// Neither can occur in a text that Walk accepts.
const (
	// Anything is any text.
	Anything = "\x00"
	// Token is some letters and digits, such as a process id or the end of a
	// temp file's name. It is never a flag, and never leaves a folder.
	Token = "\xff"
)

// A WordKind says how much is known of a word.
type WordKind uint8

// The kinds of word.
const (
	Unknown WordKind = iota // Text holds Anything or Token
	Known                   // Text is the value
	Pattern                 // Text is a glob, with backslash escapes; it may hold Token
)

// A Word is an argument after expansion.
type Word struct {
	Kind WordKind
	Text string
	// Splits is set where an unknown word may turn out to be any number of words.
	Splits bool
	// From holds the calls whose output the word is made of.
	From []*Call
	Span effect.Span
}

// NewWord returns the one word that has this text.
func NewWord(text string) Word {
	if hasHole(text) {
		return Word{Text: text}
	}
	return Word{Kind: Known, Text: text}
}

func unknown() Word      { return Word{Text: Anything} }
func unknownWords() Word { return Word{Text: Anything, Splits: true} }

func hasHole(text string) bool {
	return strings.Contains(text, Anything) || strings.Contains(text, Token)
}

func (w Word) is(text string) bool { return w.Kind == Known && w.Text == text }

func (w Word) same(other Word) bool {
	return w.Kind == other.Kind && w.Text == other.Text && w.Splits == other.Splits && len(w.From) == len(other.From)
}

// value is the word as a plain string, in which a pattern is some unknown match.
func (w Word) value() string {
	if w.Kind == Pattern {
		return Anything
	}
	return w.Text
}

// isToken reports whether Token covers the word.
func (w Word) isToken() bool {
	for i := range len(w.Text) {
		if c := w.Text[i]; c != Token[0] && (c < '0' || c > '9') {
			return false
		}
	}
	return w.Text != ""
}

// join makes one word of several, as "$*" and eval do.
func join(words []Word) Word {
	if len(words) == 1 && !words[0].Splits {
		return words[0]
	}
	texts := make([]string, len(words))
	var from []*Call
	for i, word := range words {
		texts[i] = word.value()
		from = addCalls(from, word.From)
	}
	joined := NewWord(strings.Join(texts, " "))
	joined.From = from
	return joined
}

// addCalls never writes to the array behind calls, which other words may share.
func addCalls(calls, more []*Call) []*Call {
	if len(calls) == 0 {
		return more
	}
	if len(more) == 0 || len(calls) == len(more) && &calls[0] == &more[0] {
		return calls
	}
	seen := make(map[*Call]bool, len(calls))
	for _, call := range calls {
		seen[call] = true
	}
	calls = calls[:len(calls):len(calls)]
	for _, call := range more {
		if !seen[call] {
			calls = append(calls, call)
		}
	}
	return calls
}
