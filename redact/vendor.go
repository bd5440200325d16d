package redact

//go:generate go test -run TestVendorIndex -update

import (
	"slices"
	"strings"
)

// A vendorEntry is what has to be known of one of betterleaks' rules to tell
// that it can't match. The rule itself is read and compiled only when it might.
type vendorEntry struct {
	id       string
	keywords []string
	// prefixes are how the secret itself can start, where that is fixed.
	prefixes []string
	// run is the length of a run of token characters that every match holds.
	run int
	// anchored is set if every match starts with a keyword.
	anchored bool
}

var vendorRules [len(vendorIndex)]vendorRule

// nearby is how far from its keyword a secret may start.
const nearby = 128

func findVendorToken(s site, index int) {
	entry := &vendorIndex[index]
	from := s.at
	if !entry.anchored {
		from = skipBack(s.line, max(0, s.at-nearby), isToken)
	}
	if s.unfinished && len(entry.prefixes) == 0 {
		s.holdAssignedWord()
	}
	to := lastRunEnd(s.line, from, s.end+nearby, entry.run, isToken)
	if s.spend(to - from); to == 0 {
		return
	}
	rule := &vendorRules[index]
	rule.once.Do(func() { rule.compile(entry) })
	if rule.pattern == nil || entry.anchored && rule.wholeWord && !s.startsWord(s.at) {
		return
	}
	to = skip(s.line, max(to, s.end+nearby), func(c byte) bool { return isToken(c) || isOneOf(c, `:!@\`) })
	to = min(len(s.line), to+1)
	s.spend(4 * (to - from - nearby))
	for _, match := range rule.pattern.FindAllSubmatchIndex(s.line[from:to], -1) {
		start, end := secretOf(match, rule.group)
		if end-start < 8 {
			// The group is only a repeated part of the secret.
			start, end = match[0], match[1]
		}
		start, end = from+start, from+end
		if rule.accepts(s.line[start:end]) && !s.insideBlob(start, end) {
			kind, _, _ := strings.Cut(entry.id, ".")
			s.mask(start, skip(s.line, end, isWord), kind, byFormat)
		}
	}
}

// unlistedPrefixes start, in lower case, common tokens for which betterleaks has no rule.
var unlistedPrefixes = []string{"ya29.", "gocspx-", "whsec_"}

func findUnlistedToken(s site) {
	if !s.startsWord(s.at) {
		return
	}
	end := skip(s.line, s.end, func(c byte) bool { return isName(c) || isBase64(c) })
	s.consider(s.at, end)
	end = skipBack(s.line, end, func(c byte) bool { return c == '.' })
	if end > s.end && isRandom(s.line[s.end:end], 24) && !isStandIn(s.line[s.end:end]) {
		s.mask(s.at, end, "token", byFormat)
	}
}

// holdAssignedWord holds back the last word, if it is being assigned near the keyword.
func (s site) holdAssignedWord() {
	word := skipBack(s.line, len(s.line), func(c byte) bool { return isToken(c) && c != '=' })
	before := skipBack(s.line, word, func(c byte) bool { return isBlank(c) || isQuote(c) })
	if s.end <= before && word <= s.end+nearby && isOneOf(byteAt(s.line, before-1), "=:>,") {
		s.consider(word, len(s.line))
	}
}

// lastRunEnd returns the end of the last run of a class, of at least length bytes,
// that starts in line[from:to], or 0.
func lastRunEnd(line []byte, from, to, length int, class func(byte) bool) (last int) {
	for from < min(to, len(line)) {
		end := skip(line, from, class)
		if end-from >= length {
			last = end
		}
		from = end + 1
	}
	return last
}

// insideBlob reports whether a match is a chance piece of longer base64 data.
func (s site) insideBlob(start, end int) bool {
	isData := func(c byte) bool { return isBase64(c) && c != '=' }
	before := s.line[max(0, start-64):start]
	before = before[skipBack(before, len(before), isData):]
	after := s.line[end:min(len(s.line), end+64)]
	around := slices.Concat(before, after[:skip(after, 0, isData)])
	return all(s.line[start:end], isBase64) && count(around, isUpper) > 2 && len(around) >= 12 && !isWordy(around)
}

// secretOf returns the range of a group or, for 0, of the first that matched.
func secretOf(match []int, group int) (start, end int) {
	for i := 2 * max(group, 1); i < len(match); i += 2 {
		if match[i] < match[i+1] {
			return match[i], match[i+1]
		}
	}
	return match[0], match[1]
}
