package shellparse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A declaration is one use of export, declare, typeset, local or readonly.
type declaration struct {
	*expander
	builtin string
	letters string
}

// declareClause follows a declaration that the parser has recognised as one.
func (e *expander) declareClause(cmd *syntax.DeclClause) {
	// Bash expands every argument before it assigns any.
	expanded := make([][]Word, len(cmd.Args))
	for i, arg := range cmd.Args {
		switch {
		case arg.Name == nil:
			expanded[i] = e.fields([]*syntax.Word{arg.Value})
		case !arg.Naked:
			expanded[i] = e.assignedWords(arg)
		default:
			e.arithmetic(arg.Index)
		}
	}
	d := declaration{expander: e, builtin: cmd.Variant.Value}
	if len(e.functions[d.builtin]) > 0 {
		e.hazard(Opaque, e.span(cmd))
	}
	for i, arg := range cmd.Args {
		if arg.Name == nil {
			d.words(expanded[i])
			continue
		}
		name := NewWord(arg.Name.Value)
		name.Span = e.span(arg)
		d.variable(name, func() {
			if arg.Naked {
				return
			}
			if arg.Array == nil {
				d.checkCompound(name, expanded[i][0])
			}
			e.setArrayOrScalar(arg, expanded[i])
		})
	}
}

// declare follows one that was reached another way, as in `command export A=1`.
func (e *expander) declare(builtin string, args []Word) {
	d := declaration{expander: e, builtin: builtin}
	d.words(args)
}

func (d *declaration) words(args []Word) {
	for _, arg := range args {
		if arg.Kind == Known && (strings.HasPrefix(arg.Text, "-") || strings.HasPrefix(arg.Text, "+")) {
			d.letters += arg.Text
			continue
		}
		if arg.Splits || arg.Kind == Pattern {
			d.hazard(Opaque, arg.Span)
			continue
		}
		before, after, assigns := strings.Cut(arg.Text, "=")
		before, appends := strings.CutSuffix(before, "+")
		name, value := NewWord(before), NewWord(after)
		name.Span, value.From = arg.Span, arg.From
		if appends {
			value = Word{Text: Anything, From: arg.From}
		}
		d.variable(name, func() {
			if assigns {
				d.checkCompound(name, NewWord(after))
				d.setNamed(name, value)
			}
		})
	}
}

// checkCompound catches `declare -a list='($(CMD))'`, whose value bash parses again.
func (d *declaration) checkCompound(name, value Word) {
	isArray := strings.ContainsAny(d.letters, "aA")
	switch {
	case strings.HasPrefix(value.Text, "(") && (isArray || strings.ContainsAny(value.Text, "$`")):
		d.hazard(Opaque, name.Span)
	case strings.HasPrefix(value.Text, Anything) && isArray:
		d.hazard(Evaluates, name.Span)
	}
}

func (d *declaration) variable(name Word, assign func()) {
	base, _ := d.checkName(name)
	if base == "" || strings.ContainsAny(d.letters, "fFp") && d.builtin != "export" && d.builtin != "readonly" || strings.Contains(d.letters, "f") {
		return
	}
	scoped := d.builtin != "export" && d.builtin != "readonly"
	if scoped && strings.Contains(d.letters, "n") {
		d.hazard(Opaque, name.Span)
	}
	global := strings.Contains(d.letters, "g")
	if scoped && !global {
		for depth := len(d.frames); depth > 0; depth-- {
			if d.frames[depth-1].function != nil {
				d.makeLocal(base, depth)
				break
			}
		}
	}
	unsure := global && d.variables[base].frame > 0 || d.builtin == "local" && d.variables[base].frame == 0
	d.edit(base, func(v *variable) {
		v.integer = v.integer || strings.Contains(d.letters, "i")
		v.converts = v.converts || unsure || strings.ContainsAny(d.letters, "luAc+")
		v.exported = v.exported || d.builtin == "export" || strings.Contains(d.letters, "x")
		if unsure {
			v.frame, v.shadowed = 0, nil
		}
	})
	assign()
	if d.builtin == "readonly" || strings.Contains(d.letters, "r") {
		d.edit(base, func(v *variable) { v.converts = true })
	}
}
