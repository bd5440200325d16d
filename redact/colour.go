package redact

import (
	"bytes"
	"slices"
)

const (
	escape = 0x1b
	// The caps on a code, and on codes in a row, bound memory. More counts as text.
	maxCode       = 40
	maxCodesInRow = 8
)

// A colour is a terminal code that stood before the byte at. Codes are kept out
// of the scanned text, since grep and others put them in the middle of a token.
type colour struct {
	at   int
	size uint8
	code [maxCode]byte
}

// take appends p to the text, less its colour codes. It returns the end of p if
// that may be the start of one.
func (s *scanner) take(p []byte) (rest []byte) {
	for {
		i := bytes.IndexByte(p, escape)
		if i < 0 {
			s.text = append(s.text, p...)
			return nil
		}
		s.text, p = append(s.text, p[:i]...), p[i:]
		size, complete := colourCode(p)
		if !complete {
			return p
		}
		if first := len(s.colours) - maxCodesInRow; size == 0 || first >= 0 && s.colours[first].at == len(s.text) {
			s.text, p = append(s.text, escape), p[1:]
			continue
		}
		c := colour{at: len(s.text), size: uint8(size)}
		copy(c.code[:], p[:size])
		s.colours, p = append(s.colours, c), p[size:]
	}
}

// colourCode returns the size of the code that p starts with, or 0 for another escape.
func colourCode(p []byte) (size int, complete bool) {
	if len(p) < 2 || p[1] == '(' && len(p) < 3 {
		return 0, false
	}
	if starts(p, "\x1b(B") {
		return 3, true
	}
	if p[1] != '[' {
		return 0, true
	}
	end := skip(p[:min(len(p), maxCode-1)], 2, func(c byte) bool { return isDigit(c) || c == ';' || c == ':' })
	if end == len(p) {
		return 0, false
	}
	if p[end] == 'm' || p[end] == 'K' {
		return end + 1, true
	}
	return 0, true
}

func (s *scanner) colourAt(at int) bool {
	_, found := slices.BinarySearchFunc(s.colours, at, func(c colour, at int) int { return c.at - at })
	return found
}
