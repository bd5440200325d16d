package shellparse

import (
	"slices"
	"strings"
)

// A builder puts fields together from the parts of words.
type builder struct {
	fields []Word

	text []byte
	// live holds the offsets in text of the glob characters that no quote protects.
	live    []int
	started bool
	splits  bool
	from    []*Call
}

func (b *builder) add(text string) {
	b.text = append(b.text, text...)
	b.started = true
}

func (b *builder) addLive(letter byte) {
	if letter == '*' || letter == '?' || letter == '[' || letter == ']' {
		b.live = append(b.live, len(b.text))
	}
	b.text = append(b.text, letter)
	b.started = true
}

func (b *builder) addWord(word Word) {
	b.from = addCalls(b.from, word.From)
	b.splits = b.splits || word.Splits
	if word.Kind != Pattern {
		b.add(word.Text)
		return
	}
	for i := 0; i < len(word.Text); i++ {
		if word.Text[i] == '\\' && i+1 < len(word.Text) {
			i++
			b.add(word.Text[i : i+1])
		} else {
			b.addLive(word.Text[i])
		}
	}
}

func (b *builder) endField() {
	if b.started {
		b.fields = append(b.fields, b.word())
	}
	*b = builder{fields: b.fields, text: b.text[:0]}
}

func (b *builder) word() Word {
	word := NewWord(string(b.text))
	word.From, word.Splits = b.from, b.splits && word.Kind == Unknown
	if !b.globs() {
		return word
	}
	if strings.Contains(word.Text, Anything) {
		word.Text, word.Splits = word.Text[:min(b.live[0], strings.Index(word.Text, Anything))]+Anything, true
		return word
	}
	var pattern []byte
	for i, letter := range b.text {
		if _, live := slices.BinarySearch(b.live, i); !live && strings.IndexByte(`*?[]\`, letter) >= 0 {
			pattern = append(pattern, '\\')
		}
		pattern = append(pattern, letter)
	}
	word.Kind, word.Text = Pattern, string(pattern)
	return word
}

// globs reports whether the field is a pattern. A bracket needs its partner.
func (b *builder) globs() bool {
	open := false
	for _, i := range b.live {
		switch b.text[i] {
		case '[':
			open = true
		case ']':
			if open {
				return true
			}
		default:
			return true
		}
	}
	return false
}
