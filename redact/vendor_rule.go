package redact

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/pelletier/go-toml/v2"
)

// upstreamEnd ends most rules, and misses a token before `,`, `)` or `&`.
const upstreamEnd = `(?:\\?['"\x60]|[\s;]|\\[nr]|$)`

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
