package shellparse

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// tokenStandIn is Token inside a text that is parsed again, which must be valid UTF-8.
const tokenStandIn = "\ufdd0"

// The parser drops a continuation, unless it follows an escaped backslash.
const continuation = "\\\n"

// An expander expands words on one path. Expanding can assign, so its state moves on.
type expander struct {
	*walker
	*state
}

// A context says which expansions apply to a word's parts.
type context uint8

const (
	unquoted   context = iota // split and globbed
	assignment                // neither; a tilde expands after a colon too
	quoted
	heredoc
)

func (e *expander) fields(words []*syntax.Word) []Word {
	b := builder{fields: make([]Word, 0, len(words))}
	for _, word := range words {
		first := len(b.fields)
		for _, alternative := range e.braces(word) {
			e.parts(&b, alternative.Parts, unquoted)
			b.endField()
		}
		span := e.span(word)
		for i := first; i < len(b.fields); i++ {
			field := &b.fields[i]
			if field.Kind == Pattern && e.options&oddGlobs != 0 {
				field.Kind, field.Splits = Unknown, true
				field.Text = strings.ReplaceAll(field.Text[:strings.IndexAny(field.Text, "*?[")], `\`, "") + Anything
			}
			field.Span = span
		}
	}
	return b.fields
}

// single expands a word that is neither split nor globbed.
func (e *expander) single(word *syntax.Word) Word { return e.whole(word, assignment) }

func (e *expander) document(word *syntax.Word) Word { return e.whole(word, heredoc) }

func (e *expander) whole(word *syntax.Word, c context) Word {
	if word == nil {
		return NewWord("")
	}
	b := builder{}
	e.parts(&b, word.Parts, c)
	expanded := b.word()
	if expanded.Kind == Pattern {
		expanded.Kind, expanded.Text = Unknown, Anything
	}
	expanded.Span = e.span(word)
	return expanded
}

func (e *expander) braces(word *syntax.Word) []*syntax.Word {
	braced := false
	for _, part := range word.Parts {
		literal, ok := part.(*syntax.Lit)
		braced = braced || ok && strings.Contains(literal.Value, "{")
	}
	split := syntax.Word{Parts: word.Parts}
	if !braced || !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}
	}
	for i, part := range split.Parts {
		if brace, ok := part.(*syntax.BraceExp); ok && isLongSequence(brace) {
			split.Parts[i] = &syntax.ParamExp{Short: true, Param: &syntax.Lit{Value: "PIPESTATUS"}, Index: everyElement()}
		}
	}
	var words []*syntax.Word
	for alternative, err := range expand.BracesSeq(nil, &split) {
		if e.steps++; err != nil || len(words) == maxBraces || e.steps > maxSteps {
			e.fail("its braces expand to more than the cap of %d words", maxBraces)
			return nil
		}
		words = append(words, alternative)
	}
	return words
}

func everyElement() *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: "@"}}}
}

// isLongSequence reports whether braces count through many numbers, as {1..5000} does.
func isLongSequence(brace *syntax.BraceExp) bool {
	if !brace.Sequence {
		return false
	}
	from, errFrom := strconv.Atoi(brace.Elems[0].Lit())
	to, errTo := strconv.Atoi(brace.Elems[1].Lit())
	return errFrom == nil && errTo == nil && from >= 0 && to-from > 100
}

func (e *expander) parts(b *builder, parts []syntax.WordPart, c context) {
	defer e.leave()
	e.steps--
	if !e.enter() {
		return
	}
	before := len(b.text)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			e.literal(b, fromSource(part.Value), c, i == 0, i == len(parts)-1)
		case *syntax.SglQuoted:
			e.singleQuoted(b, part, c)
		case *syntax.DblQuoted:
			b.started = b.started || len(part.Parts) == 0
			e.parts(b, part.Parts, quoted)
		case *syntax.ParamExp:
			e.parameter(b, part, c)
		case *syntax.CmdSubst:
			output := e.printed(part.Stmts, states{e.state})
			output.Text = strings.TrimRight(output.Text, "\n")
			e.add(b, output, c)
		case *syntax.ArithmExp:
			e.arithmetic(part.X)
			b.add(Token)
		case *syntax.ProcSubst:
			stdin := e.stdin
			if part.Op == syntax.CmdOut {
				e.stdin = new(unknown())
			}
			b.addWord(Word{Text: "/dev/fd/" + Token, From: e.printed(part.Stmts, states{e.state}).From})
			e.stdin = stdin
		case *syntax.ExtGlob:
			e.rescan(part.Pattern.Value, e.span(part))
			b.addWord(unknownWords())
		default:
			b.addWord(unknownWords())
		}
	}
	if e.expanded += max(len(b.text)-before, 0); e.expanded > maxExpansion {
		e.failExpansion()
	}
}

func (e *expander) singleQuoted(b *builder, part *syntax.SglQuoted, c context) {
	text := fromSource(part.Value)
	if part.Dollar {
		text = unescapeC(text)
	}
	if c == quoted || c == heredoc {
		// In "${x:-'...'}" the single quotes are letters, and what is between them is live.
		e.rescan(text, e.span(part))
		text = Anything
	}
	b.add(text)
}

// unescapeC reads the escapes of $'...'.
func unescapeC(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	value, _, err := expand.Format(nil, text, nil)
	// Bash cuts the string at a NUL, and has escapes that Format lacks.
	if err != nil || strings.Contains(text, `\c`) || strings.Contains(text, `\x{`) || strings.Contains(value, "\x00") || !utf8.ValidString(value) {
		return Anything
	}
	return value
}

func (e *expander) literal(b *builder, text string, c context, first, last bool) {
	if c == quoted || c == heredoc {
		b.add(unescapeQuoted(text, c))
		return
	}
	// Bash expands a tilde in any argument that looks like an assignment.
	equals := strings.IndexByte(text, '=')
	if !first || equals < 0 || !syntax.ValidName(text[:equals]) || c == assignment {
		equals = -1
	}
	for i := 0; i < len(text); i++ {
		switch letter := text[i]; {
		case strings.HasPrefix(text[i:], continuation):
			i++
		case letter == '\\' && i+1 < len(text):
			i++
			b.add(text[i : i+1])
		case letter == '~' && (first && i == 0 || i > 0 && (i == equals+1 || text[i-1] == ':' && (c == assignment || equals >= 0))):
			i += e.tilde(b, text[i:], last, c == assignment || equals >= 0) - 1
		case c == unquoted:
			b.addLive(letter)
		default:
			b.add(text[i : i+1])
		}
	}
}

// tilde expands the tilde that text starts with, and returns how many bytes that took.
func (e *expander) tilde(b *builder, text string, endsWord, assigning bool) int {
	end := strings.IndexByte(text, '/')
	if colon := strings.IndexByte(text, ':'); colon >= 0 && (end < 0 || colon < end) && (assigning || colon == 1) {
		end = colon
	}
	if end < 0 && endsWord {
		end = len(text)
	}
	if end < 0 || strings.Contains(text[:end], `\`) {
		b.add("~")
		return 1
	}
	home := e.scalar("HOME")
	switch user, _ := e.inherited("USER"); text[1:end] {
	case "":
		if len(e.lookup("HOME")) == 0 {
			home = unknown()
		}
	case "+":
		home = e.scalar("PWD")
	case "-":
		home = e.scalar("OLDPWD")
	case user:
		if value, ok := e.inherited("HOME"); ok {
			home = NewWord(value)
			break
		}
		fallthrough
	default:
		home = unknown()
	}
	b.addWord(home)
	return end
}

func unescapeQuoted(text string, c context) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	escapable := "$`\\\""
	if c == heredoc {
		escapable = "$`\\"
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], continuation) {
			i++
			continue
		}
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(escapable, text[i+1]) >= 0 {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// add appends the result of an expansion, which is split and globbed where it is unquoted.
func (e *expander) add(b *builder, value Word, c context) {
	e.expanded += len(value.Text)
	if e.expanded > maxExpansion {
		e.failExpansion()
		return
	}
	if c != unquoted || value.Kind == Pattern {
		b.addWord(value)
		return
	}
	text := value.Text
	if _, changed := e.variables["IFS"]; changed && text != "" && !e.splitsAsUsual(text) {
		text = Anything
	}
	b.from = addCalls(b.from, value.From)
	b.splits = b.splits || value.Splits
	for i := range len(text) {
		switch letter := text[i]; letter {
		case ' ', '\t', '\n':
			b.endField()
			b.from = value.From
		case Anything[0]:
			b.addWord(unknownWords())
		default:
			b.addLive(letter)
		}
	}
}

// splitsAsUsual reports whether a changed IFS makes no difference to text.
func (e *expander) splitsAsUsual(text string) bool {
	ifs := e.scalar("IFS")
	return ifs.Kind == Known && !strings.ContainsAny(text, ifs.Text+" \t\n") && !hasHole(text)
}
