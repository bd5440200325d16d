package shellparse

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// test walks the inside of [[ ]], and returns its truth if that is known.
func (e *expander) test(expr syntax.TestExpr) (holds, known bool) {
	defer e.leave()
	if !e.enter() {
		return false, false
	}
	switch expr := expr.(type) {
	case *syntax.Word:
		return testArgs([]Word{NewWord("-n"), e.single(expr)})
	case *syntax.ParenTest:
		return e.test(expr.X)
	case *syntax.UnaryTest:
		operand, isWord := expr.X.(*syntax.Word)
		if expr.Op == syntax.TsNot || !isWord {
			holds, known = e.test(expr.X)
			return !holds, known && expr.Op == syntax.TsNot
		}
		args := []Word{NewWord(expr.Op.String()), e.single(operand)}
		e.checkTestedNames(args)
		return testArgs(args)
	case *syntax.BinaryTest:
		return e.binaryTest(expr)
	}
	return false, false
}

func (e *expander) binaryTest(expr *syntax.BinaryTest) (holds, known bool) {
	left, leftIsWord := expr.X.(*syntax.Word)
	right, rightIsWord := expr.Y.(*syntax.Word)
	op := expr.Op.String()
	if op == "&&" || op == "||" || !leftIsWord || !rightIsWord {
		x, knownX := e.test(expr.X)
		y, knownY := e.test(expr.Y)
		decisive := op == "||"
		if knownX && x == decisive || knownY && y == decisive {
			return decisive, true
		}
		return !decisive, knownX && knownY
	}
	subject := e.single(left)
	if op == "==" || op == "=" || op == "!=" {
		holds, known = e.matches(subject, right)
		return holds != (op == "!="), known
	}
	other := e.single(right)
	if slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op) {
		e.evaluated(subject, 0)
		e.evaluated(other, 0)
	}
	return testArgs([]Word{subject, NewWord(op), other})
}

// checkTestedNames follows `-v NAME`, whose subscript is evaluated.
func (e *expander) checkTestedNames(args []Word) {
	for i, arg := range args {
		switch {
		case i == 0 || !args[i-1].is("-v") && !strings.HasPrefix(args[i-1].Text, Anything):
		case args[i-1].Kind == Known || arg.Kind == Known && strings.Contains(arg.Text, "["):
			e.checkName(arg)
		}
	}
}

// testArgs works out the simple forms of test and [ whose operands are known.
func testArgs(args []Word) (holds, known bool) {
	if len(args) > 0 && args[len(args)-1].is("]") {
		args = args[:len(args)-1]
	}
	if slices.ContainsFunc(args, func(arg Word) bool { return arg.Kind != Known }) {
		return false, false
	}
	if len(args) == 2 && (args[0].is("-n") || args[0].is("-z")) {
		return (args[1].Text == "") == args[0].is("-z"), true
	}
	if len(args) != 3 {
		return false, false
	}
	x, errX := strconv.Atoi(args[0].Text)
	y, errY := strconv.Atoi(args[2].Text)
	numbers := errX == nil && errY == nil
	switch args[1].Text {
	case "=", "==":
		return args[0].Text == args[2].Text, true
	case "!=":
		return args[0].Text != args[2].Text, true
	case "-eq":
		return x == y, numbers
	case "-ne":
		return x != y, numbers
	case "-lt":
		return x < y, numbers
	case "-le":
		return x <= y, numbers
	case "-gt":
		return x > y, numbers
	case "-ge":
		return x >= y, numbers
	}
	return false, false
}
