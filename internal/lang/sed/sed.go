// Package sed reads a sed program for the commands that touch files or run a shell.
package sed

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// Read returns what a program does. One that can't be read to its end may be another dialect's.
func Read(program string) []action.Action {
	s := scanner{
		rest:    strings.ReplaceAll(program, shellparse.Anything, "1"),
		hasHole: strings.Contains(program, shellparse.Anything),
	}
	for {
		if s.rest = strings.TrimLeft(s.rest, " \t\r\n;{}"); s.rest == "" {
			return s.actions
		}
		if !s.addresses() || !s.command() {
			return append(s.actions, action.Action{Kind: action.Unread})
		}
	}
}

type scanner struct {
	rest string
	// hasHole is set where part of the program is unknown, and so any name in it may be.
	hasHole bool
	actions []action.Action
}

func (s *scanner) add(kind action.Kind, text string) {
	s.actions = append(s.actions, action.Action{Kind: kind, Text: text})
}

func (s *scanner) delimited(delimiter byte, isRegexp bool) (ok bool) {
	s.rest, ok = literal.SkipPast(s.rest, delimiter, isRegexp)
	return ok
}

func (s *scanner) restOfLine() string {
	line, rest, _ := strings.Cut(s.rest, "\n")
	if s.rest = rest; s.hasHole {
		return shellparse.Anything
	}
	return strings.TrimSpace(line)
}

func (s *scanner) addresses() bool {
	for {
		s.rest = strings.TrimLeft(s.rest, "0123456789$,~+! \t")
		if strings.HasPrefix(s.rest, `\`) {
			s.rest = s.rest[1:]
		} else if !strings.HasPrefix(s.rest, "/") {
			return s.rest != ""
		}
		if s.rest == "" || !s.delimited(s.take(), true) {
			return false
		}
		s.rest = strings.TrimLeft(s.rest, "IM")
	}
}

func (s *scanner) take() byte {
	letter := s.rest[0]
	s.rest = s.rest[1:]
	return letter
}

func (s *scanner) command() bool {
	switch letter := s.take(); letter {
	case 's':
		return s.substitution()
	case 'y':
		if s.rest == "" {
			return false
		}
		delimiter := s.take()
		s.delimited(delimiter, false)
		return s.delimited(delimiter, false)
	case 'a', 'i', 'c':
		s.delimited('\n', false)
	case '#':
		s.restOfLine()
	case ':', 'b', 't', 'T', 'v':
		s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool { return r != ';' && r != '\n' })
	case 'q', 'Q', 'l', 'L':
		s.rest = strings.TrimLeft(s.rest, " 0123456789")
	case 'r', 'R':
		s.add(action.Read, s.restOfLine())
	case 'w', 'W':
		s.add(action.Write, s.restOfLine())
	case 'e':
		if command := s.restOfLine(); command != "" {
			s.add(action.Shell, command)
		} else {
			s.add(action.RunInput, "")
		}
	default:
		return strings.IndexByte("{}=dDgGhHnNpPxzF", letter) >= 0
	}
	return true
}

func (s *scanner) substitution() bool {
	if s.rest == "" {
		return false
	}
	if delimiter := s.take(); !s.delimited(delimiter, true) || !s.delimited(delimiter, false) {
		return false
	}
	for s.rest != "" && strings.IndexByte(";\n}#", s.rest[0]) < 0 {
		switch flag := s.take(); {
		case flag == 'e':
			s.add(action.RunInput, "")
		case flag == 'w':
			s.add(action.Write, s.restOfLine())
			return true
		case strings.IndexByte("gpiImM0123456789 \t\r", flag) < 0:
			return false
		}
	}
	return true
}
