package shellparse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A longer `for` list of tokens, such as {1..500}, is walked as one token.
const maxTokenItems = 16

func (w *walker) compound(cmd syntax.Command, in states) outcome {
	switch cmd := cmd.(type) {
	case nil:
		return either(in)
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt {
			return w.andOr(cmd, in)
		}
		return w.pipeline(cmd, in)
	case *syntax.Block:
		return w.list(cmd.Stmts, in)
	case *syntax.Subshell:
		w.subshell(in, func(in states) outcome { return w.list(cmd.Stmts, in) })
		return either(in)
	case *syntax.IfClause:
		return w.ifClause(cmd, in)
	case *syntax.WhileClause:
		return w.whileClause(cmd, in)
	case *syntax.FuncDecl:
		return w.define(cmd, in)
	case *syntax.TimeClause:
		return w.timeClause(cmd, in)
	case *syntax.CoprocClause:
		w.fork(in, func(in states) outcome {
			w.stdin = new(unknown())
			return w.stmt(cmd.Stmt, in)
		})
		return either(in)
	}
	var result outcome
	for _, s := range in {
		result = result.union(w.expanding(cmd, &expander{w, s}))
	}
	return result
}

// expanding walks the compound commands that expand words of their own.
func (w *walker) expanding(cmd syntax.Command, e *expander) outcome {
	switch cmd := cmd.(type) {
	case *syntax.ForClause:
		return w.forClause(cmd, e)
	case *syntax.CaseClause:
		return w.caseClause(cmd, e)
	case *syntax.DeclClause:
		e.declareClause(cmd)
	case *syntax.TestClause:
		if holds, known := e.test(cmd.X); known && w.shell.SkipDead {
			return decided(holds, e.state)
		}
	case *syntax.ArithmCmd:
		e.arithmetic(cmd.X)
	case *syntax.LetClause:
		for _, expr := range cmd.Exprs {
			e.arithmetic(expr)
		}
	default:
		w.hazard(Opaque, w.span(cmd))
	}
	return either(states{e.state})
}

func decided(holds bool, s *state) outcome {
	if holds {
		return outcome{ok: states{s}}
	}
	return outcome{failed: states{s}}
}

// chain flattens a left-leaning run of operators, so that its length is not depth.
func chain(cmd *syntax.BinaryCmd, ops ...syntax.BinCmdOperator) (first *syntax.Stmt, links []*syntax.BinaryCmd) {
	for {
		links = append(links, cmd)
		left, ok := cmd.X.Cmd.(*syntax.BinaryCmd)
		if !ok || !slices.Contains(ops, left.Op) || cmd.X.Negated || len(cmd.X.Redirs) > 0 {
			slices.Reverse(links)
			return cmd.X, links
		}
		cmd = left
	}
}

func (w *walker) andOr(cmd *syntax.BinaryCmd, in states) outcome {
	first, links := chain(cmd, syntax.AndStmt, syntax.OrStmt)
	return w.condition(func() outcome {
		result := w.stmt(first, in)
		for _, link := range links {
			next := func(in states) outcome { return w.stmt(link.Y, in) }
			if link.Op == syntax.AndStmt {
				result = w.branch(result.ok, in, next).union(outcome{failed: result.failed})
			} else {
				result = w.branch(result.failed, in, next).union(outcome{ok: result.ok})
			}
		}
		return result
	})
}

func (w *walker) pipeline(cmd *syntax.BinaryCmd, in states) outcome {
	stage, links := chain(cmd, syntax.Pipe, syntax.PipeAll)
	w.fork(in, func(in states) outcome {
		var upstream []*Call
		for _, link := range links {
			output := w.printed([]*syntax.Stmt{stage}, in)
			upstream = append(upstream, output.From...)
			output.From = slices.Clip(upstream)
			w.stdin, stage = &output, link.Y
		}
		if w.capture != nil {
			w.capture.calls = append(w.capture.calls, upstream...)
		}
		return w.stmt(stage, in)
	})
	return either(in)
}

func (w *walker) ifClause(cmd *syntax.IfClause, in states) outcome {
	var result outcome
	rest := in
	for ; cmd != nil; cmd = cmd.Else {
		test := w.branch(rest, in, func(in states) outcome {
			return w.condition(func() outcome { return w.list(cmd.Cond, in) })
		})
		result = result.union(w.branch(test.ok, in, func(in states) outcome { return w.list(cmd.Then, in) }))
		rest = test.failed
	}
	return result.union(outcome{ok: rest})
}

func (w *walker) whileClause(cmd *syntax.WhileClause, in states) outcome {
	return w.repeat(in, func(in states) states {
		test := w.condition(func() outcome { return w.list(cmd.Cond, in) })
		if cmd.Until {
			test = outcome{test.failed, test.ok}
		}
		return w.branch(test.ok, in, func(in states) outcome { return w.list(cmd.Do, in) }).all().union(test.failed)
	})
}

// pass walks a loop's body once. It returns the states after it, and those of them that broke out.
func (w *walker) pass(in states, body func(states) states) (after, broke states) {
	outer := w.broke
	w.broke = nil
	w.loops++
	after = body(in)
	w.loops--
	broke, w.broke = w.broke, outer
	if w.breaksOuter {
		w.broke = w.broke.union(broke)
	}
	return after.union(broke), broke
}

// repeat walks a body that runs any number of times, until a pass teaches nothing new.
func (w *walker) repeat(in states, body func(states) states) outcome {
	for round := 0; w.err == nil; round++ {
		after, _ := w.pass(in, body)
		next := in.union(after)
		if round > 0 {
			next = states{next.merged()}
		}
		if slices.EqualFunc(in, next, (*state).equal) {
			break
		}
		in = next
	}
	return either(in)
}

func (w *walker) forClause(cmd *syntax.ForClause, e *expander) outcome {
	body := func(in states) states { return w.list(cmd.Do, in).all() }
	loop, overWords := cmd.Loop.(*syntax.WordIter)
	if !overWords {
		counted, _ := cmd.Loop.(*syntax.CStyleLoop)
		e.arithmetic(counted.Init)
		return w.repeat(states{e.state}, func(in states) states {
			return body(in.each(func(s *state) *state {
				step := &expander{w, s}
				step.arithmetic(counted.Cond)
				step.arithmetic(counted.Post)
				return step.state
			}))
		})
	}
	items := e.args[1:]
	if loop.InPos.IsValid() {
		items = e.fields(loop.Items)
	}
	if cmd.Select || len(items) == 0 && !w.shell.SkipDead {
		items = append(slices.Clip(items), unknownWords())
	}
	if len(items) > maxTokenItems && !slices.ContainsFunc(items, func(item Word) bool { return !item.isToken() }) {
		items = []Word{{Text: Token, Splits: true}}
	}
	in := states{e.state}
	var done states
	for _, item := range items {
		withItem := func(in states) states {
			return body(in.each(func(s *state) *state {
				assigner := &expander{w, s}
				assigner.set(loop.Name.Value, splitItem(item), w.span(loop))
				return assigner.state
			}))
		}
		if item.Splits || item.Kind == Pattern {
			in = w.repeat(in, withItem).ok
			continue
		}
		var broke states
		in, broke = w.pass(in, withItem)
		done = done.union(broke)
	}
	return either(in.union(done))
}

// splitItem is what a loop's variable holds for an item that may be many words.
func splitItem(item Word) Word {
	if item.Splits && strings.Contains(item.Text, Anything) {
		item.Text = Anything
	}
	item.Splits = false
	return item
}

func (w *walker) caseClause(cmd *syntax.CaseClause, e *expander) outcome {
	subject := e.single(cmd.Word)
	var result outcome
	var fallen states
	unmatched := true
	for _, item := range cmd.Items {
		possible, certain := false, false
		for _, pattern := range item.Patterns {
			matches, known := e.matches(subject, pattern)
			known = known && w.shell.SkipDead
			possible = possible || matches || !known
			certain = certain || matches && known || pattern.Lit() == "*"
		}
		in := fallen
		if possible && unmatched {
			in = in.union(states{e.state})
		}
		after := w.branch(in, states{e.state}, func(in states) outcome { return w.list(item.Stmts, in) })
		result = result.union(after)
		if item.Op != syntax.Break {
			fallen = fallen.union(after.all())
		} else if certain {
			unmatched = false
		}
	}
	if unmatched {
		result = result.union(outcome{ok: states{e.state}})
	}
	return result
}

func (w *walker) timeClause(cmd *syntax.TimeClause, in states) outcome {
	if cmd.Stmt == nil {
		return either(in)
	}
	// The parser takes the -- of `time -- CMD` for the program, and bash skips it.
	if !strings.HasPrefix(w.written(cmd.Stmt), "--") {
		return w.stmt(cmd.Stmt, in)
	}
	// It is printed anew, since its source has escapes where it stands in backquotes.
	var printed strings.Builder
	if err := syntax.NewPrinter().Print(&printed, cmd.Stmt); err != nil {
		w.hazard(Opaque, w.span(cmd))
	}
	rest := restoreReturns(strings.TrimPrefix(printed.String(), "--"))
	call := &Call{Args: []Word{NewWord("time")}, Via: w.via, Span: w.span(cmd)}
	return w.evaluate(NewWord(rest), call, in)
}
