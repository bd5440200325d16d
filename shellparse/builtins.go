package shellparse

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// builtin follows the builtins that change the shell or run more code.
func (w *walker) builtin(call *Call, s *state) (result outcome, isBuiltin bool) {
	name, args := call.Args[0].Text, call.Args[1:]
	e := &expander{w, s}
	switch name {
	case "command", "builtin", "exec":
		return w.prefixed(call, s), true
	case "eval":
		w.visit(call)
		_, rest := splitOptions(args, "")
		return w.evaluate(join(rest), call, states{s}), true
	case "source", ".":
		return w.source(call, s), true
	case "cd", "pushd", "popd":
		w.visit(call)
		return e.changeDir(name, args), true
	case "exit", "return", "break", "continue":
		w.visit(call)
		return w.jump(name, args, s), true
	case "test", "[":
		e.checkTestedNames(args)
		if holds, known := testArgs(args); known && w.shell.SkipDead {
			w.visit(call)
			return decided(holds, s), true
		}
	case "true", "false":
		if w.shell.SkipDead {
			w.visit(call)
			return decided(name == "true", s), true
		}
	case "trap":
		w.setTrap(call, s)
	case "set":
		e.setOptions(args)
	case "shopt":
		e.shellOptions(args)
	case "shift":
		e.shift(args)
	case "export", "declare", "typeset", "local", "readonly":
		e.declare(name, args)
	case "let":
		for _, arg := range args {
			e.evaluated(arg, 0)
		}
	case "unset":
		e.unset(args)
	case "read", "mapfile", "readarray", "getopts", "printf", "wait":
		e.readInto(call)
	case "alias", "hash", "enable", "compgen", "complete", "bind", "fc", "jobs":
		if rebinds(name, args) {
			w.hazard(Opaque, call.Span)
		}
	default:
		return outcome{}, false
	}
	w.visit(call)
	return either(states{e.state}), true
}

// rebinds reports whether a builtin changes what a name runs, or runs text of its own.
func rebinds(name string, args []Word) bool {
	options, rest := splitOptions(args, "")
	switch name {
	case "alias":
		return slices.ContainsFunc(rest, func(arg Word) bool { return arg.Kind != Known || strings.Contains(arg.Text, "=") })
	case "hash":
		return options.has('p') || options.unknown
	case "jobs":
		return options.has('x') || options.unknown
	case "compgen":
		return options.has('C') || options.has('F') || options.has('W') || options.unknown
	}
	return len(args) > 0 || name == "fc"
}

// builtinOptions maps the letters that a builtin was given to their values.
type builtinOptions struct {
	letters map[byte]Word
	// unknown is set where the first operand could turn out to be an option.
	unknown bool
}

func (o builtinOptions) has(letter byte) bool {
	_, ok := o.letters[letter]
	return ok
}

// splitOptions reads leading options as builtins do. The letters in valued take a value.
func splitOptions(args []Word, valued string) (options builtinOptions, rest []Word) {
	for len(args) > 0 {
		arg := args[0]
		if arg.Kind != Known {
			options.unknown = arg.Kind == Unknown && strings.ContainsAny(arg.Text[:1], "-"+Anything) && arg.Text[:1] != Token
			break
		}
		if len(arg.Text) < 2 || arg.Text[0] != '-' {
			break
		}
		if args = args[1:]; arg.Text == "--" {
			break
		}
		if options.letters == nil {
			options.letters = map[byte]Word{}
		}
		for i := 1; i < len(arg.Text); i++ {
			letter := arg.Text[i]
			options.letters[letter] = NewWord(arg.Text[i+1:])
			if strings.IndexByte(valued, letter) < 0 {
				continue
			}
			if i+1 == len(arg.Text) && len(args) > 0 {
				options.letters[letter], args = args[0], args[1:]
			}
			break
		}
	}
	return options, args
}

// prefixed follows command, builtin and exec, which run their arguments and skip functions.
func (w *walker) prefixed(call *Call, s *state) outcome {
	defer w.leave()
	if !w.enter() {
		return outcome{}
	}
	options, rest := splitOptions(call.Args[1:], "a")
	if len(rest) == 0 || options.has('v') || options.has('V') {
		if call.Args[0].Text == "exec" {
			w.stdin = call.Stdin
		}
		w.visit(call)
		return either(states{s})
	}
	inner := *call
	inner.Args = rest
	return w.dispatch(&inner, s, false)
}

// evaluate walks a word as shell text, as eval does.
func (w *walker) evaluate(text Word, via *Call, in states) outcome {
	if strings.Contains(text.value(), Anything) {
		text.Span = via.Span
		w.visit(&Call{Hazard: Opaque, Stdin: &text, Span: via.Span})
		return either(in)
	}
	result, err := w.nested(text.Text, via, in)
	if err != nil {
		w.hazard(Opaque, via.Span)
	}
	return result
}

func isSource(call *Call) bool {
	return len(call.Args) > 0 && (call.Args[0].is("source") || call.Args[0].is("."))
}

func (w *walker) source(call *Call, s *state) outcome {
	w.visit(call)
	_, rest := splitOptions(call.Args[1:], "")
	if len(rest) == 0 {
		return either(states{s})
	}
	if w.shell.Source == nil {
		w.hazard(Opaque, call.Span)
		return either(states{s})
	}
	text, ok := w.shell.Source(call, rest[0])
	if !ok {
		return either(states{s})
	}
	in := s.with("BASH_SOURCE", variable{words: rest[:1]})
	if len(rest) > 1 {
		in.args = append(s.args[:1:1], rest[1:]...)
	}
	returned, skipDead := w.returned, w.shell.SkipDead
	w.returned, w.shell.SkipDead = nil, true
	result, err := w.nested(text, call, states{in})
	if err != nil && len(result.all()) > 0 && w.unparsed == nil {
		w.unparsed = fmt.Errorf("the sourced file %q can't be parsed: %w", rest[0].Text, err)
	}
	after := result.all().union(w.returned).each(func(next *state) *state {
		next = next.with("BASH_SOURCE", variable{words: s.args[:1]})
		if len(rest) > 1 {
			next.args = s.args
		}
		return next
	})
	w.returned, w.shell.SkipDead = returned, skipDead
	return either(after)
}

// jump ends a path. Outside a function or loop bash only complains and goes on,
// which is covered where dead code is not skipped.
func (w *walker) jump(name string, args []Word, s *state) outcome {
	switch name {
	case "exit":
		w.exited = w.exited.union(states{s})
		return outcome{}
	case "return":
		w.returned = w.returned.union(states{s})
		if w.via == nil {
			return outcome{failed: states{s}}
		}
	default:
		if w.loops == 0 {
			return either(states{s})
		}
		w.broke = w.broke.union(states{s})
		w.breaksOuter = w.breaksOuter || len(args) > 0
	}
	return outcome{}
}

func (e *expander) changeDir(name string, args []Word) outcome {
	before := e.state
	options, rest := splitOptions(args, "")
	stack := before.dirStack
	target := unknown()
	switch {
	case name == "popd" && len(args) == 0 && len(stack) > 0:
		target, stack = NewWord(stack[len(stack)-1]), stack[:len(stack)-1]
	case name == "popd", name == "pushd" && (len(args) != 1 || len(rest) != 1 || strings.HasPrefix(rest[0].Text, "+")):
		stack = nil
	case len(rest) == 0:
		target = e.scalar("HOME")
	case rest[0].is("-"):
		target = e.scalar("OLDPWD")
	case len(rest) == 1:
		target = rest[0]
		if name == "pushd" {
			stack = append(slices.Clip(stack), before.dir)
		}
	}
	dir := e.destination(target)
	if options.has('P') {
		// The place is the same, but what .. means from here on is not.
		e.state = e.change(func(next *state) { next.options |= oddCd })
		if strings.Contains(target.Text, "..") {
			dir = ""
		}
	}
	e.set("OLDPWD", e.scalar("PWD"), target.Span)
	e.state = e.change(func(next *state) { next.dir, next.dirStack = dir, stack })
	if _, assigned := e.variables["PWD"]; assigned {
		e.set("PWD", e.pwd(), target.Span)
	}
	if dir != "" && e.shell.IsDir != nil && e.shell.IsDir(dir) {
		return outcome{ok: states{e.state}}
	}
	return outcome{states{e.state}, states{before}}
}

// destination returns where a cd leads, or "" if that is unknown.
func (e *expander) destination(target Word) string {
	text := target.value()
	_, searches := e.variables["CDPATH"]
	switch {
	case text == "", strings.Contains(text, Anything), e.options&oddCd != 0 && strings.Contains(text, ".."):
		return ""
	case path.IsAbs(text):
		return path.Clean(text)
	case e.dir == "", searches:
		return ""
	}
	return path.Join(e.dir, text)
}

func (e *expander) shift(args []Word) {
	count := 1
	if len(args) > 0 {
		var err error
		if count, err = strconv.Atoi(args[0].Text); err != nil {
			count = -1
		}
	}
	zero, rest := e.args[:1:1], e.args[1:]
	switch {
	case count < 0 || slices.ContainsFunc(rest[:min(count, len(rest))], mayBeMany):
		rest = []Word{unknownWords()}
	case count <= len(rest):
		rest = rest[count:]
	}
	e.state = e.change(func(next *state) { next.args = append(zero, rest...) })
}

func mayBeMany(word Word) bool { return word.Splits || word.Kind == Pattern }
