package shellparse

import (
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

type walker struct {
	shell Shell
	scope
	process
	err error
	// unparsed is the syntax error of a sourced file. Unlike err, it doesn't end the walk.
	unparsed error

	depth, steps, expanded int
	// forks counts the pipes and background jobs around the current statement.
	forks   int
	defined []*function
	frames  []frame
}

// scope is the text being walked, and what its calls inherit from around it.
type scope struct {
	text string
	// pinned is the span of all that is in text, where that is not the outermost one.
	pinned  *effect.Span
	via     *Call
	stdin   *Word
	capture *capture
	// tested is set inside a condition, where `set -e` doesn't apply.
	tested bool
}

// process is what a subshell doesn't share with its parent.
type process struct {
	traps []trap
	// These hold the states of paths that have left by exit, return, and break or continue.
	exited, returned, broke states
	breaksOuter             bool
	loops                   int
}

// A capture gathers what the calls of a substitution or a pipe's stage print.
type capture struct {
	outputs []string
	calls   []*Call
}

func (w *walker) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

// enter counts one level of nesting, and reports whether the walk may go on.
func (w *walker) enter() bool {
	w.depth++
	w.steps++
	if w.depth > maxDepth {
		w.fail("it nests deeper than the cap of %d levels", maxDepth)
	}
	if w.steps > maxSteps {
		w.fail("following it takes more than the cap of %d steps", maxSteps)
	}
	return w.err == nil
}

func (w *walker) leave() { w.depth-- }

func (w *walker) span(node syntax.Node) effect.Span {
	if w.pinned != nil {
		return *w.pinned
	}
	end := min(int(node.End().Offset()), len(w.text))
	return effect.Span{Start: min(int(node.Pos().Offset()), end), End: end}
}

func (w *walker) visit(call *Call) {
	if w.err != nil {
		return
	}
	call.Via = w.via
	output := w.shell.Visit(call)
	if w.capture == nil {
		return
	}
	w.capture.calls = append(w.capture.calls, call)
	if output != "" {
		w.capture.outputs = append(w.capture.outputs, output)
	}
}

func (w *walker) hazard(hazard Hazard, span effect.Span) {
	w.visit(&Call{Hazard: hazard, Span: span})
}

// branch walks a part that only the paths in `in` reach. If there are none, it
// is still judged as reached from `before`, and its outcome is dropped.
func (w *walker) branch(in, before states, walk func(states) outcome) outcome {
	if len(in) > 0 {
		return walk(in)
	}
	if !w.shell.SkipDead && len(before) > 0 {
		w.subshell(before, walk)
	}
	return outcome{}
}

func (w *walker) list(stmts []*syntax.Stmt, in states) outcome {
	result := outcome{ok: in}
	for i, stmt := range stmts {
		reached := result.all()
		if len(reached) == 0 {
			w.branch(nil, in, func(in states) outcome { return w.list(stmts[i:], in) })
			break
		}
		in = reached
		result = w.stmt(stmt, in)
		if _, simple := stmt.Cmd.(*syntax.CallExpr); simple && !stmt.Negated && !w.tested {
			result.failed = w.survivors(result.failed)
		}
	}
	return result
}

// survivors returns the paths that go on after a command has failed.
func (w *walker) survivors(failed states) states {
	var alive states
	for _, s := range failed {
		if s.options&exitOnError == 0 {
			alive = append(alive, s)
		} else if len(w.traps) > 0 {
			w.exited = w.exited.union(states{s})
		}
	}
	return alive
}

func (w *walker) stmt(stmt *syntax.Stmt, in states) outcome {
	defer w.leave()
	if !w.enter() {
		return outcome{}
	}
	if stmt.Background {
		foreground := *stmt
		foreground.Background = false
		w.fork(in, func(in states) outcome { return w.stmt(&foreground, in) })
		return outcome{ok: in}
	}
	if stmt.Negated {
		plain := *stmt
		plain.Negated = false
		result := w.condition(func() outcome { return w.stmt(&plain, in) })
		return outcome{result.failed, result.ok}
	}
	var result outcome
	if call, simple := stmt.Cmd.(*syntax.CallExpr); simple {
		for _, s := range in {
			result = result.union(w.simple(call, stmt.Redirs, s))
		}
	} else if len(stmt.Redirs) > 0 {
		for _, s := range in {
			result = result.union(w.redirected(stmt, s))
		}
	} else {
		result = w.compound(stmt.Cmd, in)
	}
	if len(w.traps) > 0 {
		w.signalTraps(in, result.all())
	}
	return result
}

func (w *walker) condition(walk func() outcome) outcome {
	defer func(was bool) { w.tested = was }(w.tested)
	w.tested = true
	return walk()
}

// subshell walks a part whose changes to the shell are lost when it ends.
func (w *walker) subshell(in states, walk func(states) outcome) {
	outer, stdin := w.process, w.stdin
	w.process = process{}
	w.exitTraps(walk(in).all())
	w.process, w.stdin = outer, stdin
}

func (w *walker) fork(in states, walk func(states) outcome) {
	w.forks++
	w.subshell(in, walk)
	w.forks--
}

// printed walks stmts in a subshell, and returns what they print.
func (w *walker) printed(stmts []*syntax.Stmt, in states) Word {
	outer := w.capture
	w.capture = &capture{}
	in = in.each(func(s *state) *state {
		if s.options&exitOnError == 0 {
			return s
		}
		return s.change(func(next *state) { next.options &^= exitOnError })
	})
	w.subshell(in, func(in states) outcome { return w.list(stmts, in) })
	word := unknown()
	if len(stmts) == 1 && len(w.capture.outputs) == 1 && printsOnce(stmts[0]) {
		word = NewWord(w.capture.outputs[0])
	}
	word.From = w.capture.calls
	w.capture = outer
	return word
}

// printsOnce reports whether a statement's last call runs once, with its output
// going where the statement's does. `cd DIR && pwd` counts.
func printsOnce(stmt *syntax.Stmt) bool {
	for _, redirect := range stmt.Redirs {
		isInput := redirect.Op == syntax.RdrIn && redirect.N == nil || redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc || redirect.Op == syntax.WordHdoc
		if !isInput && (redirect.N == nil || redirect.N.Value != "2" || redirect.Op != syntax.RdrOut) {
			return false
		}
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return true
	case *syntax.BinaryCmd:
		first, simple := cmd.X.Cmd.(*syntax.CallExpr)
		afterCd := cmd.Op == syntax.AndStmt && simple && len(first.Args) > 0 && first.Args[0].Lit() == "cd"
		return (cmd.Op == syntax.Pipe || afterCd) && printsOnce(cmd.Y)
	}
	return false
}

// nested walks a text that a call hands to the same shell, as eval does.
func (w *walker) nested(text string, via *Call, in states) (outcome, error) {
	if w.expanded += len(text); w.expanded > maxExpansion {
		w.failExpansion()
		return outcome{}, nil
	}
	// A token is still one after the text is parsed, so it travels as a letter that no one types.
	text = toSource(text)
	stmts, err := parseStart(text)
	if err != nil && !isSource(via) {
		return either(in), err
	}
	outer := w.scope
	defer func() { w.scope = outer }()
	w.text, w.pinned, w.via = text, &via.Span, via
	if via.Stdin != nil {
		w.stdin = via.Stdin
	}
	w.blurOutput()
	return w.list(stmts, in), err
}

// blurOutput notes that the calls which follow may run any number of times.
func (w *walker) blurOutput() {
	if w.capture != nil {
		w.capture.outputs = append(w.capture.outputs, Anything)
	}
}

func (w *walker) failExpansion() {
	w.fail("it expands to more than the cap of %d MiB", maxExpansion>>20)
}
