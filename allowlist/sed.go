package allowlist

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A sedScanner reads a sed program for the commands that touch files or run a shell.
type sedScanner struct {
	*invocation
	program word
	rest    string
}

func (in *invocation) sedProgram(program word) {
	if opaque(program) {
		in.latentCode(program)
	}
	s := sedScanner{in, program, strings.ReplaceAll(concrete(plain(program)), anything, "1")}
	for {
		if s.rest = strings.TrimLeft(s.rest, " \t\r\n;{}"); s.rest == "" {
			return
		}
		// One that can't be read may be another dialect's, so it is contained like any code.
		if !s.addresses() || !s.command() {
			in.projectCode("sed program", program)
			return
		}
	}
}

func (s *sedScanner) addresses() bool {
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

func (s *sedScanner) take() byte {
	letter := s.rest[0]
	s.rest = s.rest[1:]
	return letter
}

// delimited skips to past the next delimiter. In a regular expression, none counts inside brackets.
func (s *sedScanner) delimited(delimiter byte, isRegexp bool) bool {
	for s.rest != "" {
		switch letter := s.take(); {
		case letter == delimiter:
			return true
		case letter == '\\' && s.rest != "":
			s.take()
		case letter == '[' && isRegexp:
			s.rest = s.rest[bracketLength(s.rest):]
		}
	}
	return false
}

// bracketLength measures a bracket expression from after its [, or returns 0 if it never closes.
func bracketLength(text string) int {
	i := 0
	if strings.HasPrefix(text, "^") {
		i++
	}
	if strings.HasPrefix(text[i:], "]") {
		i++
	}
	for ; i < len(text) && text[i] != '\n'; i++ {
		if end := strings.Index(text[i:], ":]"); strings.HasPrefix(text[i:], "[:") && end > 0 {
			i += end + 1
		} else if text[i] == ']' {
			return i + 1
		}
	}
	return 0
}

func (s *sedScanner) restOfLine() word {
	line, rest, _ := strings.Cut(s.rest, "\n")
	s.rest = rest
	if opaque(s.program) {
		line = anything
	}
	return part(s.program, strings.TrimSpace(line))
}

func (s *sedScanner) command() bool {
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
		s.rest = s.rest[strings.IndexAny(s.rest+";", ";\n"):]
	case 'q', 'Q', 'l', 'L':
		s.rest = strings.TrimLeft(s.rest, " 0123456789")
	case 'r', 'R':
		s.touch(effect.Read, s.restOfLine(), false)
	case 'w', 'W':
		s.touch(effect.Write, s.restOfLine(), false)
	case 'e':
		if command := s.restOfLine(); command.Text != "" {
			s.shellText(s.elsewhere(command), command, nil)
		} else {
			s.unknownWord(s.program, "runs its input as commands")
		}
	default:
		return strings.IndexByte("{}=dDgGhHnNpPxzF", letter) >= 0
	}
	return true
}

func (s *sedScanner) substitution() bool {
	if s.rest == "" {
		return false
	}
	if delimiter := s.take(); !s.delimited(delimiter, true) || !s.delimited(delimiter, false) {
		return false
	}
	for s.rest != "" && strings.IndexByte(";\n}#", s.rest[0]) < 0 {
		switch flag := s.take(); {
		case flag == 'e':
			s.unknownWord(s.program, "runs its input as commands")
		case flag == 'w':
			s.touch(effect.Write, s.restOfLine(), false)
			return true
		case strings.IndexByte("gpiImM0123456789 \t\r", flag) < 0:
			return false
		}
	}
	return true
}
