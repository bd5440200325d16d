package redact

import (
	"bytes"
	"strings"
)

// holdLastWord holds back the end of an unfinished line where no finder has had
// cause to yet: it is a part of a keyword or value, or just looks generated.
func (s *scanner) holdLastWord() {
	from := max(s.lineStart, len(s.text)-reachBack)
	here := site{scanner: s, line: s.text[from:], offset: from}
	word := skipBack(here.line, len(here.line), isToken)
	if isRandom(here.line[word:], 12) {
		s.hold(from + word)
	}
	for i := max(word-1, len(here.line)-40, 0); i < len(here.line); i++ {
		// The last letter of "12 MB/s" starts no token.
		unit := i == len(here.line)-1 && isOneOf(byteAt(here.line, i-1), "/.-")
		if !unit && here.startsWord(i) && startsTokenPrefix(here.line[i:]) {
			s.hold(from + i)
		}
	}
	if s.values != nil {
		s.values.load().holdPrefixes(here)
	}
	holdPatterns(here)
	if s.maskInjection {
		holdInjection(here)
	}
}

// startsTokenPrefix reports whether text, with more to come, may begin a vendor's token.
func startsTokenPrefix(text []byte) bool {
	for i := range vendorIndex {
		for _, prefix := range vendorIndex[i].prefixes {
			if starts(text, prefix) || strings.HasPrefix(prefix, string(text)) {
				return true
			}
		}
	}
	for _, prefix := range unlistedPrefixes {
		if strings.HasPrefix(prefix, string(bytes.ToLower(text))) {
			return true
		}
	}
	for _, prefix := range encodedPrefixes {
		if !all(text, isLower) && strings.HasPrefix(prefix, string(bytes.ToLower(text))) {
			return true
		}
	}
	return false
}
