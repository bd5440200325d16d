package shellparse

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const maxScript = 4 << 20

// ErrSyntax is wrapped in the error of WalkScript where the shell would get to text that can't be parsed.
var ErrSyntax = errors.New("it can't be parsed")

// Bash takes any byte for a letter, and the parser takes only UTF-8. So a byte
// that the parser would refuse travels as the private-use letter so far past this one.
const (
	firstByteStandIn  = 0x10fe00
	byteStandInPrefix = "\xf4\x8f"
)

// WalkScript is Walk for a script of up to 4 MiB, in any encoding. Like bash, it runs
// the commands before a syntax error, and doesn't mind what follows an exit. The text
// may hold Token. Spans are exact only where it is valid UTF-8.
func (s Shell) WalkScript(text string) error {
	switch {
	case len(text) > maxScript:
		return fmt.Errorf("the text has %d bytes, over the cap of %d MiB", len(text), maxScript>>20)
	case strings.Contains(text, Anything):
		return errors.New("the text holds a NUL byte")
	}
	text = toSource(text)
	stmts, syntaxErr := parseStart(text)
	ends, err := s.walk(text, stmts)
	if err == nil && ends && syntaxErr != nil {
		return fmt.Errorf("%w: %w", ErrSyntax, syntaxErr)
	}
	return err
}

// parseStart returns the statements before the first syntax error, and that error.
func parseStart(text string) ([]*syntax.Stmt, error) {
	file := &syntax.File{}
	_, syntaxErr := withParser(text, func(p *syntax.Parser, r *strings.Reader) (_ *syntax.File, first error) {
		for stmt, err := range p.StmtsSeq(r) {
			if first = cmp.Or(first, err); first == nil {
				file.Stmts = append(file.Stmts, stmt)
			}
		}
		return file, first
	})
	if err := checkAgreement(text, file); err != nil {
		return nil, err
	}
	return file.Stmts, syntaxErr
}

func isByteStandIn(letter rune) bool { return letter&^0xff == firstByteStandIn }

// toSource makes a text one that the parser takes. fromSource undoes that.
func toSource(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, returnStandIn) && !strings.Contains(text, byteStandInPrefix) {
		return text
	}
	var out strings.Builder
	for text != "" {
		letter, size := utf8.DecodeRuneInString(text)
		switch {
		case text[0] == Token[0]:
			out.WriteString(tokenStandIn)
		case letter == utf8.RuneError && size == 1, text[0] == returnStandIn[0], isByteStandIn(letter):
			out.WriteRune(firstByteStandIn + rune(text[0]))
			size = 1
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func fromSource(text string) string {
	text = strings.ReplaceAll(restoreReturns(text), tokenStandIn, Token)
	if !strings.Contains(text, byteStandInPrefix) {
		return text
	}
	var out strings.Builder
	for text != "" {
		letter, size := utf8.DecodeRuneInString(text)
		if isByteStandIn(letter) {
			out.WriteByte(byte(letter))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
