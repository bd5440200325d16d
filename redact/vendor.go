package redact

//go:generate go test -run TestVendorIndex -update

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/pelletier/go-toml/v2"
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

// upstreamRule is a rule as betterleaks' configuration has it. Its `validate`
// program, which would send the secret to the vendor, is never read.
type upstreamRule struct {
	ID, Regex, Confidence, Path, Filter string
	Keywords                            []string
	SecretGroup                         int
	SkipReport                          bool
}

type vendorRule struct {
	once    sync.Once
	pattern *regexp.Regexp
	group   int
	// wholeWord is set if a match must start a word.
	wholeWord bool
	// A secret must be above minEntropy, and pass every test.
	minEntropy float64
	tests      []secretTest
}

type secretTest struct {
	pattern   *regexp.Regexp
	mustMatch bool
}

var vendorRules [len(vendorIndex)]vendorRule

const (
	// nearby is how far from its keyword a secret may start.
	nearby = 128
	// upstreamEnd ends most rules, and misses a token before `,`, `)` or `&`.
	upstreamEnd = `(?:\\?['"\x60]|[\s;]|\\[nr]|$)`
)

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

func (r *vendorRule) accepts(secret []byte) bool {
	for _, test := range r.tests {
		if test.pattern.Match(secret) != test.mustMatch {
			return false
		}
	}
	return entropy(secret) > r.minEntropy && !isWordy(secret) && !isStandIn(secret)
}

// compile leaves pattern nil if the linked betterleaks is a later one without this rule.
func (r *vendorRule) compile(entry *vendorEntry) {
	const header = "[[rules]]\n"
	start := strings.Index(config.DefaultConfig, header+`id = "`+entry.id+`"`)
	if start < 0 {
		return
	}
	text, _, _ := strings.Cut(config.DefaultConfig[start+len(header):], "\n[[rules")
	var upstream upstreamRule
	if toml.Unmarshal([]byte(text), &upstream) != nil {
		return
	}
	source := strings.ReplaceAll(upstream.Regex, upstreamEnd, `(?:\W|$)`)
	r.wholeWord = strings.HasPrefix(strings.TrimPrefix(source, "(?i)"), `\b`)
	if entry.anchored {
		source = `\A(?:` + source + `)`
	}
	r.pattern, _ = regexp.Compile(source)
	r.group = upstream.SecretGroup
	r.readFilter(upstream.Filter)
}

// readFilter takes from a rule's filter, which lists reasons to drop a match,
// those that are about the secret alone: its entropy and its patterns.
func (r *vendorRule) readFilter(filter string) {
	for term := range strings.SplitSeq(strings.ReplaceAll(filter, "filter.", ""), "||") {
		term = strings.TrimSpace(term)
		if bound, ok := strings.CutPrefix(term, `entropy(finding["secret"]) <`); ok {
			r.minEntropy, _ = strconv.ParseFloat(strings.TrimLeft(bound, "= "), 64)
		}
		term, negated := strings.CutPrefix(term, "!")
		list, ok := strings.CutPrefix(term, `matchesAny(finding["secret"], [`)
		var patterns []string
		for ok {
			list = strings.TrimLeft(list, ", \t\n")
			quoted, err := strconv.QuotedPrefix(list)
			if ok = err == nil; ok {
				text, _ := strconv.Unquote(quoted)
				patterns, list = append(patterns, "(?:"+text+")"), list[len(quoted):]
			}
		}
		if pattern, err := regexp.Compile(strings.Join(patterns, "|")); err == nil && len(patterns) > 0 {
			r.tests = append(r.tests, secretTest{pattern, negated})
		}
	}
}
