package redact

import (
	"bytes"
	"strings"
)

// findPatterns masks the user's patterns and personal data that start in one segment.
func findPatterns(s site) {
	limit := min(len(s.line), s.at+segment)
	for _, pattern := range s.patterns {
		// Starting a little early keeps ^ and \b from matching at a segment's edge.
		from := max(0, s.at-nearby)
		for _, match := range pattern.FindAllSubmatchIndex(s.line[from:], -1) {
			if start, end := secretOf(match, 0); s.at <= from+match[0] && from+match[0] < limit {
				s.mask(from+start, from+end, "pattern", byFormat)
			}
		}
	}
	for i := s.at; s.personal && i < limit; i++ {
		if s.line[i] == '@' {
			s.findEmail(i)
		} else if isDigit(s.line[i]) && !isName(byteAt(s.line, i-1)) {
			s.findNumber(i)
		}
	}
}

func isMailbox(c byte) bool { return isName(c) || c == '+' || c == '%' }

func (s site) findEmail(at int) {
	floor := max(0, at-64)
	start := floor + skipBack(s.line[floor:], at-floor, isMailbox)
	end := skip(s.line[:min(len(s.line), at+256)], at+1, isName)
	domain := bytes.TrimRight(s.line[at+1:end], ".-")
	ending := domain[bytes.LastIndexByte(domain, '.')+1:]
	// git@host:path is a remote, and icon@2x.png a file.
	if start < at && len(ending) >= 2 && len(ending) < len(domain) && all(ending, isLetter) &&
		string(s.line[start:at]) != "git" && !listed(" png jpg jpeg gif svg webp js ts ", string(ending)) {
		s.mask(start, at+1+len(domain), "email", byContext)
	}
}

// findNumber masks a card or US social security number that starts at start.
func (s site) findNumber(start int) {
	var digits []byte
	for end := start; len(digits) < 19 && isDigit(byteAt(s.line, end)); {
		digits, end = append(digits, s.line[end]), end+1
		next, after := byteAt(s.line, end), byteAt(s.line, end+1)
		if isWord(next) || next == '.' && isDigit(after) {
			continue
		}
		if text := s.line[start:end]; next != '-' && isSocialSecurity(text) {
			s.mask(start, end, "social-security-number", byContext)
		} else if next != '-' && isCard(digits) && len(text)-len(digits) <= 4 {
			s.mask(start, end, "card-number", byContext)
		}
		if next == ' ' || next == '-' {
			end++
		}
	}
}

func isSocialSecurity(text []byte) bool {
	return len(text) == 11 && text[3] == '-' && text[6] == '-' && count(text, isDigit) == 9 && text[0] != '9' &&
		!starts(text, "000") && !starts(text, "666") && !starts(text[4:], "00") && !starts(text[7:], "0000")
}

// isCard checks the issuer's prefix, the length and Luhn's sum.
func isCard(digits []byte) bool {
	if len(digits) < 14 {
		return false
	}
	switch issuer := string(digits[:2]); {
	case len(digits) == 16 && (digits[0] == '4' || listed(" 22 23 24 25 26 27 35 51 52 53 54 55 60 62 64 65 ", issuer)):
	case len(digits) == 15 && listed(" 34 37 ", issuer), len(digits) == 14 && listed(" 30 36 38 ", issuer):
	default:
		return false
	}
	sum := 0
	for i := range digits {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}

// holdPatterns holds back what may become a match of the user's, or personal data.
func holdPatterns(s site) {
	word := skipBack(s.line, len(s.line), isPrint)
	for _, pattern := range s.patterns {
		prefix, _ := pattern.LiteralPrefix()
		if prefix == "" {
			s.hold(s.offset + word)
		}
		for i := word; i < len(s.line); i++ {
			if starts(s.line[i:], prefix) || len(s.line)-i < len(prefix) && strings.HasPrefix(prefix, string(s.line[i:])) {
				s.hold(s.offset + i)
				break
			}
		}
	}
	if s.personal {
		if !bytes.HasSuffix(s.line, []byte("..")) {
			s.hold(s.offset + skipBack(s.line, len(s.line), func(c byte) bool { return isMailbox(c) || c == '@' }))
		}
		number := skipBack(s.line, len(s.line), func(c byte) bool { return isDigit(c) || c == ' ' || c == '-' })
		s.hold(s.offset + skip(s.line, number, func(c byte) bool { return !isDigit(c) }))
	}
}
