package shellparse

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A frame is a function call in progress.
type frame struct {
	function *function
	forks    int
}

func (w *walker) simple(cmd *syntax.CallExpr, redirects []*syntax.Redirect, s *state) outcome {
	e := &expander{w, s}
	call := &Call{Dir: s.dir, Stdin: w.stdin, Span: w.span(cmd), Args: e.fields(cmd.Args)}
	if len(cmd.Args) > 0 {
		w.negatedSubshell(cmd.Args[0], call, s)
	}
	if len(call.Args) == 0 {
		for _, assign := range cmd.Assigns {
			e.assign(assign)
		}
		if e.redirect(call, redirects); len(call.Redirects) > 0 {
			w.visit(call)
		}
		return either(states{e.state})
	}
	e.redirect(call, redirects)
	if len(cmd.Assigns) == 0 {
		return w.dispatch(call, e.state, true)
	}
	// Leading assignments last as long as the call, like a function's local variables.
	w.frames = append(w.frames, frame{})
	for _, assign := range cmd.Assigns {
		if assign.Name == nil {
			continue
		}
		value := e.assigned(assign)
		e.makeLocal(assign.Name.Value, len(w.frames))
		e.set(assign.Name.Value, value, w.span(assign))
		e.edit(assign.Name.Value, func(v *variable) { v.exported = true })
	}
	return w.popFrame(w.dispatch(call, e.state, true), nil)
}

// negatedSubshell walks `!(CMD)`, which is a pattern to the parser, and to bash only under extglob.
func (w *walker) negatedSubshell(first *syntax.Word, call *Call, s *state) {
	if glob, ok := first.Parts[0].(*syntax.ExtGlob); ok && glob.Op == syntax.GlobExcept {
		w.subshell(states{s}, func(in states) outcome {
			return w.evaluate(NewWord(glob.Pattern.Value), &Call{Via: w.via, Span: call.Span}, in)
		})
	}
}

// popFrame ends the innermost frame. If args is not nil, they become the parameters again.
func (w *walker) popFrame(result outcome, args []Word) outcome {
	depth := len(w.frames)
	w.frames = w.frames[:depth-1]
	restore := func(s *state) *state {
		if args == nil {
			return s.leaving(depth, s.args)
		}
		return s.leaving(depth, args)
	}
	w.broke = w.broke.each(func(s *state) *state { return s.leaving(depth, s.args) })
	return outcome{result.ok.each(restore), result.failed.each(restore)}
}

// dispatch runs a call as bash would: as a function, else a builtin, else a program.
func (w *walker) dispatch(call *Call, s *state, functions bool) outcome {
	call.Env = s.exported()
	name := call.Args[0]
	var result outcome
	if definitions := s.functions[name.Text]; functions && len(definitions) > 0 && name.Kind == Known {
		for _, definition := range definitions {
			if definition != nil {
				result = result.union(w.callFunction(definition, call, s))
			}
		}
		if !slices.Contains(definitions, nil) {
			return result
		}
	}
	if name.Kind == Known {
		if after, isBuiltin := w.builtin(call, s); isBuiltin {
			return result.union(after)
		}
	}
	w.visit(call)
	return result.union(either(states{s}))
}

func (w *walker) define(cmd *syntax.FuncDecl, in states) outcome {
	if cmd.Name == nil {
		w.hazard(Opaque, w.span(cmd))
		return either(in)
	}
	// A loop meets the same definition again, and must see that nothing changed.
	i := slices.IndexFunc(w.defined, func(f *function) bool { return f.body == cmd.Body })
	if i < 0 {
		if i = len(w.defined); i >= maxVariables {
			w.fail("it defines more than the cap of %d functions", maxVariables)
		}
		w.defined = append(w.defined, &function{body: cmd.Body, scope: w.scope})
	}
	f := w.defined[i]
	after := in.each(func(s *state) *state { return s.withFunction(cmd.Name.Value, []*function{f}) })
	f.defined = after.merged()
	return outcome{ok: after}
}

func (w *walker) callFunction(f *function, call *Call, s *state) outcome {
	f.called = true
	args := append(s.args[:1:1], call.Args[1:]...)
	active := 0
	for _, outer := range w.frames {
		if outer.function != f {
			continue
		}
		if w.forks > outer.forks {
			w.hazard(ForkBomb, call.Span)
			return either(states{s})
		}
		active++
	}
	if active > 1 {
		w.hazard(Opaque, call.Span)
		return either(states{s})
	}
	if len(call.Redirects) > 0 {
		w.visit(&Call{Dir: call.Dir, Redirects: call.Redirects, Span: call.Span})
	}
	w.blurOutput()
	call.Via = w.via
	outer, returned := w.scope, w.returned
	w.text, w.pinned, w.via, w.stdin, w.returned = f.scope.text, f.scope.pinned, call, call.Stdin, nil
	if f.scope.via != nil {
		// What a sourced file defines stays that file's code, wherever it is called.
		w.via = &Call{Args: call.Args, Via: f.scope.via, Span: call.Span}
	}
	w.frames = append(w.frames, frame{f, w.forks})
	result := w.stmt(f.body, states{s.change(func(next *state) { next.args = args })})
	result = w.popFrame(result.union(either(w.returned)), s.args)
	w.scope, w.returned = outer, returned
	return result
}

// walkUncalled judges the functions that nothing was seen to call, since a
// child shell or command_not_found_handle still can.
func (w *walker) walkUncalled() {
	for i := 0; i < len(w.defined) && !w.shell.SkipDead; i++ {
		f := w.defined[i]
		if f.called || f.scope.via != nil && isSource(f.scope.via) {
			continue
		}
		w.subshell(states{f.defined}, func(in states) outcome {
			return w.callFunction(f, &Call{Args: []Word{NewWord("function"), unknownWords()}}, in[0])
		})
	}
}

// redirected walks a compound command that has redirects.
func (w *walker) redirected(stmt *syntax.Stmt, s *state) outcome {
	e := &expander{w, s}
	call := &Call{Dir: s.dir, Stdin: w.stdin, Span: w.span(stmt)}
	if e.redirect(call, stmt.Redirs); len(call.Redirects) > 0 {
		w.visit(call)
	}
	defer func(outer *Word) { w.stdin = outer }(w.stdin)
	w.stdin = call.Stdin
	return w.compound(stmt.Cmd, states{e.state}).union(outcome{failed: states{e.state}})
}

func (e *expander) redirect(call *Call, redirects []*syntax.Redirect) {
	for _, r := range redirects {
		opened := Redirect{FD: 1, Writes: true, Appends: r.Op == syntax.AppOut || r.Op == syntax.AppAll}
		input := unknown()
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			opened, input = Redirect{}, e.heredoc(r)
		case syntax.WordHdoc:
			opened, input = Redirect{}, e.single(r.Word)
			input.Text += "\n"
		case syntax.RdrIn, syntax.DplIn:
			opened = Redirect{Reads: true}
		case syntax.RdrInOut:
			opened = Redirect{Reads: true, Writes: true}
		}
		if r.N != nil {
			var err error
			if opened.FD, err = strconv.Atoi(r.N.Value); err != nil {
				opened.FD = -1
				e.setNamed(NewWord(strings.Trim(r.N.Value, "{}")), Word{Text: Token})
			}
		}
		if opened.Reads || opened.Writes {
			for _, target := range e.fields([]*syntax.Word{r.Word}) {
				input.From = addCalls(input.From, target.From)
				isDescriptor := target.is("-") || NewWord(strings.TrimSuffix(target.Text, "-")).isToken()
				if r.Op != syntax.DplIn && (r.Op != syntax.DplOut || !isDescriptor) {
					opened.Target = e.expandedAgain(r.Op, target)
					call.Redirects = append(call.Redirects, opened)
				}
			}
		}
		if opened.FD == 0 {
			call.Stdin = &input
		}
	}
}

// expandedAgain covers `>&word`, whose word bash expands a second time if it is no descriptor.
func (e *expander) expandedAgain(op syntax.RedirOperator, target Word) Word {
	if op != syntax.DplOut || !strings.ContainsAny(target.Text, "$`~*?[{('\"\\"+Anything) {
		return target
	}
	e.rescan(target.Text, target.Span)
	return Word{Text: Anything, Span: target.Span}
}

func (e *expander) heredoc(r *syntax.Redirect) Word {
	if r.Hdoc == nil {
		return NewWord("")
	}
	var body Word
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		body = NewWord(restoreReturns(r.Hdoc.Lit()))
	} else {
		body = e.document(r.Hdoc)
	}
	if r.Op == syntax.DashHdoc {
		lines := strings.Split(body.Text, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimLeft(line, "\t")
		}
		body.Text = strings.Join(lines, "\n")
	}
	body.Span = e.span(r.Word)
	return body
}
