package shellparse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A value can name another variable, which is evaluated in turn.
const maxIndirection = 4

// arithmetic walks an expression. It computes nothing: every result is a Token.
func (e *expander) arithmetic(expr syntax.ArithmExpr) {
	defer e.leave()
	if !e.enter() {
		return
	}
	switch expr := expr.(type) {
	case nil:
	case *syntax.Word:
		e.evaluated(e.single(expr), 0)
	case *syntax.ParenArithm:
		e.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		e.arithmetic(expr.X)
		if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
			e.setNumber(expr.X)
		}
	case *syntax.BinaryArithm:
		if expr.Op != syntax.Assgn {
			e.arithmetic(expr.X)
		}
		e.arithmetic(expr.Y)
		if op := expr.Op.String(); strings.HasSuffix(op, "=") && op != "==" && op != "!=" && op != "<=" && op != ">=" {
			e.setNumber(expr.X)
		}
	default:
		e.hazard(Opaque, e.span(expr))
	}
}

func (e *expander) setNumber(target syntax.ArithmExpr) {
	word, ok := target.(*syntax.Word)
	if !ok {
		return
	}
	if element, ok := word.Parts[0].(*syntax.ParamExp); ok && element.Index != nil && !element.Dollar.IsValid() {
		e.arithmetic(element.Index)
		e.setArray(element.Param.Value, []Word{unknownWords()}, e.span(word))
		return
	}
	name := e.single(word)
	// The assignment may stand in a branch of ?:, && or || that isn't taken.
	if v, assigned := e.variables[name.Text]; assigned && !join(v.words).isToken() {
		e.setNamed(name, unknown())
		return
	}
	e.setNamed(name, Word{Text: Token})
}

// evaluated follows a value that bash reads as arithmetic. It then expands
// subscripts again, and evaluates the value of each variable that is named.
func (e *expander) evaluated(value Word, indirection int) {
	text := value.value()
	if e.steps++; e.steps > maxSteps {
		return
	}
	if strings.Contains(text, Anything) {
		e.hazard(Evaluates, value.Span)
		text = strings.ReplaceAll(text, Anything, " ")
	}
	if strings.ContainsAny(text, "$`") {
		e.rescan(text, value.Span)
		e.hazard(Opaque, value.Span)
		return
	}
	assigns := strings.Contains(text, "=") || strings.Contains(text, "++") || strings.Contains(text, "--")
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '_' && !isAlphanumeric(r) }) {
		if !syntax.ValidName(name) {
			continue
		}
		if indirection == maxIndirection {
			e.hazard(Opaque, value.Span)
			return
		}
		words := e.variables[name].words
		if name == "_" || name == "BASH_REMATCH" || name == "BASH_COMMAND" {
			words = e.lookup(name)
		}
		for _, word := range words {
			word.Span = value.Span
			e.evaluated(word, indirection+1)
		}
		if assigns && !e.variables[name].integer {
			e.setArray(name, []Word{unknown()}, value.Span)
		}
	}
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

// rescan walks the substitutions in a text that bash expands although the parser took it for data.
func (e *expander) rescan(text string, span effect.Span) {
	if strings.Contains(text, Anything) || strings.Contains(text, "<(") || strings.Contains(text, ">(") {
		e.hazard(Opaque, span)
		return
	}
	if !strings.ContainsAny(text, "$`") {
		return
	}
	text = strings.ReplaceAll(text, Token, tokenStandIn)
	word, err := parseDocument(strings.ReplaceAll(restoreReturns(text), `\`, ""))
	if err != nil || strings.Contains(text, `\`) {
		e.hazard(Opaque, span)
	}
	if err == nil {
		outer := e.scope
		e.text, e.pinned = strings.ReplaceAll(text, `\`, ""), &span
		e.document(word)
		e.scope = outer
	}
}
