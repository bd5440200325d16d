// Package shellparse finds every call that bash could make for a text, without
// running any of it. It knows bash and its builtins, and no other program.
//
// [Shell.Walk] follows variables, directories, functions, eval and traps along
// every path through the text, and hands each [Call] to a visitor. What it can't
// know it marks as unknown; it never reads that as empty.
//
// The exported API only grows between releases.
package shellparse

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

// Past one of these caps, Walk returns an error. docs/decisions.md states them.
const (
	maxText      = 100 << 10
	maxDepth     = 100
	maxSteps     = 60_000
	maxVariables = 512
	maxBraces    = 1024
	maxExpansion = 8 << 20
)

// A Shell is a bash about to run a text. Only Visit is required.
type Shell struct {
	// Dir is the absolute starting directory, or empty if that is unknown.
	Dir string
	// Inherited reports whether a variable is in the shell's environment, and
	// its value, which may be [Anything].
	Inherited func(name string) (value string, ok bool)
	// Env holds variables that an outer command has set.
	Env []Variable
	// Args holds $0 and the positional parameters. If nil, they are unknown.
	Args []Word
	// Stdin is what the shell's commands read, if anything is known of it.
	Stdin *Word
	// SkipDead leaves out code that can be seen never to run: functions that
	// nothing calls, and branches whose condition is known.
	//
	// Deprecated: SkipDead serves package allowlist, and hides calls from a caller who wants them all.
	// It keeps working.
	SkipDead bool

	// Visit is given each call in order, once for each way of reaching it. It
	// returns what the call prints, with [Anything] for what it can't tell.
	Visit func(*Call) (stdout string)
	// IsDir reports whether a cd to an absolute path is sure to succeed.
	IsDir func(path string) bool
	// Source returns the text of the file that a `source` call names.
	Source func(call *Call, file Word) (text string, ok bool)
}

// A Call is one program or builtin with all that it is given. It has no Args
// where the shell itself acts: a redirect of a compound command, or a Hazard.
type Call struct {
	Args []Word
	// Env holds the variables that the text exports to this call, sorted by name.
	Env []Variable
	// Dir is the directory as $PWD has it, or empty if that is unknown.
	Dir       string
	Redirects []Redirect
	// Stdin is the text that a heredoc or a pipe feeds the call, or nil.
	Stdin *Word
	// Via is the function call, eval, trap or source that holds this call.
	Via    *Call
	Hazard Hazard
	Span   effect.Span
}

// A Variable is a name with its value.
type Variable struct {
	Name  string
	Value Word
}

// A Redirect opens a file. Heredocs and copies of descriptors are none.
type Redirect struct {
	// FD is the descriptor that it opens, or -1 if bash picks one.
	FD            int
	Reads, Writes bool
	Appends       bool
	Target        Word
}

// A Hazard marks a place where bash may run what the text doesn't show.
type Hazard uint8

// The hazards.
const (
	_ Hazard = iota
	// Evaluates marks arithmetic on an unknown value. A crafted value runs commands.
	Evaluates
	// Opaque marks code that can't be followed, such as an alias.
	Opaque
	// ForkBomb marks a function that calls itself in a pipe or in the background.
	ForkBomb
)

// WalkWord is Walk for a text that an outer shell has expanded, as in
// `sh -c "rm /tmp/$$"`. The word may hold Token, but not Anything.
//
// Deprecated: WalkWord serves package allowlist; use Walk. It keeps working.
func (s Shell) WalkWord(text Word) error {
	if strings.Contains(text.value(), Anything) {
		return errors.New("the text is unknown until run time")
	}
	return s.Walk(strings.ReplaceAll(text.Text, Token, tokenStandIn))
}

// Walk visits every call in text. It returns an error for invalid syntax, NUL,
// invalid UTF-8 or a text past a cap; the calls visited until then are not all.
func (s Shell) Walk(text string) error {
	switch {
	case len(text) > maxText:
		return fmt.Errorf("the text has %d bytes, over the cap of %d KiB", len(text), maxText>>10)
	case strings.Contains(text, "\x00"):
		return errors.New("the text holds a NUL byte")
	case !utf8.ValidString(text):
		return errors.New("the text is not valid UTF-8")
	case strings.Contains(text, byteStandInPrefix) && strings.ContainsFunc(text, isByteStandIn):
		return errors.New("the text holds a private-use character from U+10FE00 to U+10FEFF")
	}
	file, err := parse(text)
	if err != nil {
		return err
	}
	_, err = s.walk(text, file.Stmts)
	return err
}

// walk reports whether the shell can get past the last statement.
func (s Shell) walk(text string, stmts []*syntax.Stmt) (ends bool, err error) {
	start := &state{dir: s.Dir, args: s.Args}
	if s.Args == nil {
		start.args = []Word{unknown(), unknownWords()}
	}
	for _, v := range s.Env {
		start = start.with(v.Name, variable{words: []Word{v.Value}, exported: true})
	}
	w := &walker{shell: s, scope: scope{text: text, stdin: s.Stdin}}
	w.subshell(states{start}, func(in states) outcome {
		result := w.list(stmts, in)
		ends = len(result.all()) > 0
		w.walkUncalled()
		return result
	})
	return ends, cmp.Or(w.err, w.unparsed)
}
