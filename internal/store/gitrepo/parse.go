package gitrepo

import (
	"errors"
	"fmt"
	"strings"
)

// ParseConfig reads one file in git's configuration syntax. It follows no includes.
func ParseConfig(data []byte) ([]Entry, error) {
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	p := parser{text: text, line: 1}
	entries, err := p.entries()
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line, err)
	}
	return entries, nil
}

type parser struct {
	text string
	at   int
	line int
}

// next returns a newline for ever once the text has ended.
func (p *parser) next() byte {
	if p.at > 0 && p.at < len(p.text) && p.text[p.at-1] == '\n' {
		p.line++
	}
	if p.at >= len(p.text) {
		return '\n'
	}
	p.at++
	return p.text[p.at-1]
}

func (p *parser) skipLine() {
	for p.next() != '\n' {
	}
}

func (p *parser) entries() (entries []Entry, err error) {
	if strings.Contains(p.text, "\x00") {
		return nil, errors.New("the file holds a NUL byte")
	}
	section := ""
	for p.at < len(p.text) {
		switch c := p.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			if section, err = p.section(); err != nil {
				return nil, err
			}
		case isLetter(c):
			entry, err := p.entry(section)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		default:
			return nil, fmt.Errorf("unexpected %q", c)
		}
	}
	return entries, nil
}

// section reads a header after its bracket, and returns the prefix of its keys.
func (p *parser) section() (string, error) {
	malformed := errors.New("malformed section header")
	start := p.at
	c := p.next()
	for isKeyByte(c) || c == '.' {
		c = p.next()
	}
	if c == '\n' {
		return "", malformed
	}
	name := strings.ToLower(p.text[start : p.at-1])
	if c == ']' && name != "" {
		return name + ".", nil
	}
	if !isSpace(c) {
		return "", malformed
	}
	for isSpace(c) && c != '\n' {
		c = p.next()
	}
	if c != '"' {
		return "", malformed
	}
	var sub []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", malformed
		}
		sub = append(sub, c)
	}
	if p.next() != ']' {
		return "", malformed
	}
	return name + "." + string(sub) + ".", nil
}

func (p *parser) entry(section string) (entry Entry, err error) {
	start := p.at - 1
	for p.at < len(p.text) && isKeyByte(p.text[p.at]) {
		p.at++
	}
	entry = Entry{Key: section + strings.ToLower(p.text[start:p.at]), Line: p.line}
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	switch c {
	case '\n':
		entry.Value = "true"
	case '=':
		entry.Value, err = p.value()
	default:
		err = fmt.Errorf("expected = after %s", entry.Key)
	}
	return entry, err
}

func (p *parser) value() (string, error) {
	var value, spaces []byte
	quoted := false
	for {
		c := p.next()
		switch {
		case c == '\n' && quoted:
			return "", errors.New("a quote is not closed")
		case c == '\n':
			return string(value), nil
		case !quoted && isSpace(c):
			if len(value) > 0 {
				spaces = append(spaces, ' ')
			}
			continue
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), nil
		}
		value, spaces = append(value, spaces...), spaces[:0]
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			c = p.next()
			if i := strings.IndexByte(`tbn\"`, c); i >= 0 {
				value = append(value, "\t\b\n\\\""[i])
			} else if c != '\n' {
				return "", fmt.Errorf(`unknown escape \%c`, c)
			}
		default:
			value = append(value, c)
		}
	}
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isLetter(c byte) bool  { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isKeyByte(c byte) bool { return isLetter(c) || c >= '0' && c <= '9' || c == '-' }
