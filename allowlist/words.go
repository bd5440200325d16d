package allowlist

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// unknownVariable stands for an unknown value in text that is shown, or parsed again.
const unknownVariable = "${unknown}"

func known(w word) bool { return w.Kind == shellparse.Known }

// opaque reports whether some part of the word could be any text at all.
func opaque(w word) bool { return strings.Contains(w.Text, anything) }

// plain is the word's text, with a pattern as the letters that were typed.
func plain(w word) string {
	if w.Kind != shellparse.Pattern || !strings.Contains(w.Text, `\`) {
		return w.Text
	}
	var text []byte
	for i := 0; i < len(w.Text); i++ {
		if w.Text[i] == '\\' && i+1 < len(w.Text) {
			i++
		}
		text = append(text, w.Text[i])
	}
	return string(text)
}

// part returns a word that is made from part of w.
func part(w word, text string) word {
	made := shellparse.NewWord(text)
	made.From, made.Span, made.Splits = w.From, w.Span, w.Splits && !known(made)
	return made
}

func unknownWords() word { return word{Text: anything, Splits: true} }

func joinWords(words []word) word {
	if len(words) == 1 {
		return words[0]
	}
	texts := make([]string, len(words))
	var from []*shellparse.Call
	for i, w := range words {
		texts[i], from = plain(w), append(from, w.From...)
	}
	joined := shellparse.NewWord(strings.Join(texts, " "))
	joined.From = from
	if len(words) > 0 {
		joined.Span = effect.Span{Start: words[0].Span.Start, End: words[len(words)-1].Span.End}
	}
	return joined
}

// render writes words as shell text.
func (f *frame) render(words []word) string {
	var text strings.Builder
	for i, w := range words {
		if i > 0 {
			text.WriteByte(' ')
		}
		if known(w) {
			text.WriteString(shellword.Quote(w.Text))
		} else {
			text.WriteString(f.show(w))
		}
	}
	return text.String()
}

// show returns a word's value or, where that is unknown, a way to write it.
func (f *frame) show(w word) string {
	if w.Kind != shellparse.Unknown {
		return strings.ReplaceAll(w.Text, token, "*")
	}
	if span := w.Span; span.End > span.Start && span.End <= len(f.source) && (f.call == nil || f.call.Via == nil) {
		if written := f.source[span.Start:span.End]; strings.ContainsAny(written, "$`") {
			return written
		}
	}
	return shellText(w)
}

// shellText writes a word so that a shell reads it back with the same parts unknown.
func shellText(w word) string {
	if w.Kind == shellparse.Pattern && shellword.IsPlain("_"+withoutWildcards.Replace(w.Text)) {
		return w.Text
	}
	if known(w) {
		return shellword.Quote(w.Text)
	}
	hole := `"` + unknownVariable + `"`
	if w.Splits {
		hole = unknownVariable
	}
	parts := strings.Split(strings.ReplaceAll(plain(w), token, anything), anything)
	for i, known := range parts {
		if known != "" {
			parts[i] = shellword.Quote(known)
		}
	}
	return strings.Join(parts, hole)
}

func (f *frame) argument(w word) effect.Argument {
	if w.Kind == shellparse.Unknown {
		return effect.Argument{Text: f.show(w), Unknown: true, OneWord: !w.Splits}
	}
	return effect.Argument{Text: strings.ReplaceAll(plain(w), token, "*")}
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(strings.ReplaceAll(text, token, ""), "0123456789") == ""
}

var withoutWildcards = strings.NewReplacer("*", "_", "?", "_", "[", "_", "]", "_")

// splitQuoted splits a word into several, by its spaces and quotes.
func splitQuoted(from word) (words []word, ok bool) {
	fields, ok := literal.Fields(plain(from))
	for _, field := range fields {
		w := part(from, field)
		w.Splits = opaque(w)
		words = append(words, w)
	}
	return words, ok
}

func textsOf(words []word) []string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.Text
	}
	return texts
}
