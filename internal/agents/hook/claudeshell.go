package hook

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// The wrapped command's directory comes back on descriptor 3, for Claude Code's
// own shell to follow. A file would need a folder that its sandbox can write.
const (
	keepDirFD     = 3
	keepDirPrefix = `{ gatekeeper_dir=$(`
	keepDirSuffix = ` 3>&1 >&4 4>&-); } 4>&1; gatekeeper_status=$?; cd "${gatekeeper_dir:-.}"; (exit $gatekeeper_status)`
)

// For some programs status 1 is an answer, such as "no match". Claude Code knows
// them by a line's last command, and reports any other status 1 as an error. So
// their wrapper ends in one of them, test, with the status unchanged.
const answerSuffix = `; gatekeeper_status=$?; test $gatekeeper_status -le 1 || exit $gatekeeper_status; test $gatekeeper_status = 0`

// dress makes a wrapped command look to Claude Code as the bare one would.
func dress(run client.RunOptions, wrap func(client.RunOptions) string) string {
	text := wrap(run)
	if mayChangeDir(run.Command) {
		run.CwdFD = keepDirFD
		text = keepDirPrefix + wrap(run) + keepDirSuffix
	}
	if run.Ticket == "" && answersByStatus(run.Command) {
		text += answerSuffix
	}
	return text
}

func undress(text string) string {
	text = strings.TrimSuffix(text, answerSuffix)
	if inner, ok := strings.CutPrefix(text, keepDirPrefix); ok && strings.HasSuffix(inner, keepDirSuffix) {
		return strings.TrimSuffix(inner, keepDirSuffix)
	}
	return text
}

// mayChangeDir errs towards yes, which only makes the wrapper longer.
func mayChangeDir(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if word == "cd" || word == "pushd" || word == "popd" {
			return true
		}
	}
	return false
}

func answersByStatus(text string) bool {
	file, ok := parseShell(text)
	if !ok || len(file.Stmts) == 0 {
		return false
	}
	last := file.Stmts[len(file.Stmts)-1]
	for {
		both, ok := last.Cmd.(*syntax.BinaryCmd)
		if !ok {
			return slices.Contains([]string{"grep", "rg", "diff", "test", "["}, programOf(last))
		}
		// After && the status may be that of a failure before it.
		if both.Op == syntax.AndStmt && programOf(both.X) != "cd" {
			return false
		}
		last = both.Y
	}
}

func programOf(stmt *syntax.Stmt) string {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}
