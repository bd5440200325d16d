package shellparse

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// Trimming tries every cut of a value, so a longer one is left unknown.
const maxTrimmed = 512

func (e *expander) parameter(b *builder, p *syntax.ParamExp, c context) {
	// The parser takes a process substitution in ${x:-word} for plain text.
	if written := e.written(p); !p.Short && (strings.Contains(written, "<(") || strings.Contains(written, ">(")) {
		e.hazard(Opaque, e.span(p))
	}
	words, spread := e.parameterWords(p)
	switch {
	case p.Length:
		words, spread = []Word{{Text: Token}}, false
		if p.Param.Value == "@" || p.Param.Value == "*" {
			words[0] = e.argumentCount()
		}
	case p.Excl || p.Slice != nil || p.Repl != nil || p.Exp != nil:
		if e.defaulted(b, p, words, c) {
			return
		}
		words = e.transformed(p, words, c)
	}
	if !spread || c == assignment || c == heredoc {
		if _, changed := e.variables["IFS"]; changed && len(words) > 1 {
			words = []Word{{Text: Anything, From: join(words).From}}
		}
		e.add(b, join(words), c)
		return
	}
	for i, word := range words {
		if i > 0 {
			b.endField()
		}
		e.add(b, word, c)
	}
}

// parameterWords returns a parameter's words, and whether each stays a field of its own.
func (e *expander) parameterWords(p *syntax.ParamExp) (words []Word, spread bool) {
	if p.Param == nil {
		return []Word{unknownWords()}, true
	}
	name := p.Param.Value
	switch name {
	case "@", "*":
		return e.args[1:], name == "@"
	case "#":
		return []Word{e.argumentCount()}, false
	case "?", "$", "!":
		return []Word{{Text: Token}}, false
	}
	index, err := strconv.Atoi(name)
	all := e.args
	if err != nil {
		index, all = 0, e.lookup(name)
	}
	if p.Index != nil {
		subscript := ""
		if word, ok := p.Index.(*syntax.Word); ok {
			subscript = word.Lit()
		}
		if subscript == "@" || subscript == "*" {
			return all, subscript == "@"
		}
		e.arithmetic(p.Index)
		if index, err = strconv.Atoi(subscript); err != nil || subscript[0] == '0' && index > 0 {
			return []Word{{Text: join(all).holes(), From: join(all).From}}, false
		}
	}
	if index >= len(all) && !slices.ContainsFunc(all, mayBeMany) {
		return nil, false
	}
	return []Word{element(all, index)}, false
}

func (e *expander) argumentCount() Word {
	if slices.ContainsFunc(e.args[1:], mayBeMany) {
		return Word{Text: Token}
	}
	return NewWord(strconv.Itoa(len(e.args) - 1))
}

// defaulted expands ${x:-word} and its kin where it is known that the word is used.
func (e *expander) defaulted(b *builder, p *syntax.ParamExp, words []Word, c context) bool {
	if p.Exp == nil || p.Excl {
		return false
	}
	op := p.Exp.Op.String()
	// Set or not, ${TMPDIR:-/tmp} is a temp folder.
	if _, assigned := e.variables["TMPDIR"]; op == ":-" && p.Param != nil && p.Param.Value == "TMPDIR" && !assigned && p.Exp.Word != nil && p.Exp.Word.Lit() == "/tmp" {
		if _, set := e.inherited("TMPDIR"); !set {
			words = nil
		}
	}
	value := join(words)
	if len(op) > 2 || !strings.ContainsAny(op[len(op)-1:], "-+=?") || strings.Trim(value.Text, Anything) == "" && value.Kind != Known {
		return false
	}
	absent := len(words) == 0 || op[0] == ':' && value.Text == ""
	switch kind := op[len(op)-1]; {
	case kind == '+' && absent:
		e.add(b, NewWord(""), c)
	case kind != '+' && !absent && len(words) == 1:
		e.whole(p.Exp.Word, c)
		e.add(b, value, c)
	case kind == '?' || !absent && kind != '+' || p.Index != nil:
		return false
	default:
		// Quotes inside the word protect parts of it from splitting, which one value can't say.
		value = e.whole(p.Exp.Word, operandContext(c))
		if kind == '=' {
			e.set(p.Param.Value, value, e.span(p))
		}
		if c == unquoted && (value.Text == "" || strings.ContainsAny(value.Text, " \t\n*?[\\")) || strings.Contains(value.Text, `\`) {
			value.Kind, value.Text = Unknown, Anything
		}
		e.add(b, value, c)
	}
	return true
}

func operandContext(c context) context {
	if c == unquoted {
		return assignment
	}
	return c
}

// transformed applies the operators that work on a value. It also walks all that they expand.
func (e *expander) transformed(p *syntax.ParamExp, words []Word, c context) []Word {
	value := join(words)
	result := Word{Text: Anything, From: value.From, Splits: len(words) > 1 || p.Excl || slices.ContainsFunc(words, func(w Word) bool { return w.Splits })}
	if p.Excl && p.Names == 0 && p.Index == nil {
		e.checkName(Word{Kind: value.Kind, Text: value.Text, Span: e.span(p)})
	}
	if p.Slice != nil {
		e.arithmetic(p.Slice.Offset)
		e.arithmetic(p.Slice.Length)
		result.Splits = result.Splits || p.Param != nil && p.Param.Value == "@"
	}
	if p.Repl != nil {
		e.whole(p.Repl.Orig, operandContext(c))
		result.From = addCalls(result.From, e.whole(p.Repl.With, operandContext(c)).From)
	}
	if p.Exp == nil {
		return []Word{result}
	}
	op := p.Exp.Op.String()
	if op[0] == '#' || op[0] == '%' {
		if matcher := e.matcher(p.Exp.Word); matcher != nil && value.Kind == Known && !result.Splits && len(value.Text) <= maxTrimmed {
			return []Word{NewWord(trim(value.Text, op, matcher))}
		}
		return []Word{result}
	}
	operand := e.whole(p.Exp.Word, operandContext(c))
	result.From = addCalls(result.From, operand.From)
	switch {
	case op == "@" && operand.Text == "P":
		e.hazard(Opaque, e.span(p))
	case strings.HasSuffix(op, "=") && p.Param != nil:
		e.setArray(p.Param.Value, []Word{result}, e.span(p))
	}
	// In "${x:+"$@"}" the operand is many words.
	if p.Exp.Word != nil && strings.Contains(e.written(p.Exp.Word), "@") {
		result.Splits = true
	}
	return []Word{result}
}

func (w *walker) written(node syntax.Node) string { return between(w.text, node.Pos(), node.End()) }

// trim applies #, ##, % or %% to value.
func trim(value, op string, matcher *regexp.Regexp) string {
	for i := 0; i <= len(value); i++ {
		length := i
		if len(op) == 2 {
			length = len(value) - i
		}
		if op[0] == '#' && matcher.MatchString(value[:length]) {
			return value[length:]
		}
		if op[0] == '%' && matcher.MatchString(value[len(value)-length:]) {
			return value[:len(value)-length]
		}
	}
	return value
}

// matcher compiles a word as a pattern for whole strings, or returns nil if it is not known.
func (e *expander) matcher(word *syntax.Word) *regexp.Regexp {
	if word == nil {
		return nil
	}
	glob := word.Lit()
	if glob == "" || strings.Contains(glob, "~") {
		// With quotes or variables in it, it is only taken where it is plain text.
		if glob = e.single(word).Text; strings.ContainsAny(glob, `*?[\`) {
			return nil
		}
	}
	glob = fromSource(glob)
	if hasHole(glob) || e.options&oddGlobs != 0 || strings.Contains(glob, "(") {
		return nil
	}
	expr, err := pattern.Regexp(glob, pattern.EntireString)
	if err != nil {
		return nil
	}
	matcher, _ := regexp.Compile(expr)
	return matcher
}

// matches reports whether subject matches a pattern, if that is known.
func (e *expander) matches(subject Word, word *syntax.Word) (matches, known bool) {
	if subject.Kind != Known || !e.shell.SkipDead {
		e.single(word)
		return false, false
	}
	matcher := e.matcher(word)
	return matcher != nil && matcher.MatchString(subject.Text), matcher != nil
}
