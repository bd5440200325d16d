package redact

import (
	"cmp"
	"regexp/syntax"
	"strings"
	"testing"
)

// matching returns a random text that a pattern matches.
func (f faker) matching(tree *syntax.Regexp) string {
	switch tree.Op {
	case syntax.OpLiteral:
		return string(tree.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "."
	case syntax.OpCharClass:
		members := strings.Map(func(r rune) rune {
			if r < ' ' || r == '\\' || r == 0x7f {
				return -1
			}
			return r
		}, membersOf(tree))
		return f.text(cmp.Or(members, " "), 1)
	case syntax.OpAlternate:
		return f.matching(tree.Sub[f.IntN(len(tree.Sub))])
	}
	times := map[syntax.Op]int{syntax.OpCapture: 1, syntax.OpConcat: 1, syntax.OpPlus: 24, syntax.OpRepeat: tree.Min}[tree.Op]
	if tree.Op == syntax.OpRepeat && tree.Min != tree.Max {
		times += f.IntN(2) * min(24, max(tree.Max-tree.Min, -24*tree.Max))
	}
	var text strings.Builder
	for range times {
		for _, sub := range tree.Sub {
			text.WriteString(f.matching(sub))
		}
	}
	return text.String()
}

// The index lets a rule be skipped, so a mistake in it would lose secrets in silence.
func TestEveryVendorRuleMasksWhatItMatches(t *testing.T) {
	for index, upstream := range upstreamRules(t) {
		var whole vendorRule
		whole.compile(&vendorEntry{id: upstream.ID})
		if whole.pattern == nil {
			t.Fatalf("%s does not compile", upstream.ID)
		}
		f, tree, matched := newFaker(uint64(index)), parse(t, whole.pattern.String()), 0
		for attempt := 0; attempt < 3000 && matched < 10; attempt++ {
			text := f.matching(tree)
			// Two rules start with two letters, and there the keyword is what narrows them.
			if lower := strings.ToLower(text); listed(" ey sf ", lower[:2]) && !strings.HasPrefix(lower, "eyj") {
				continue
			}
			text = upstream.Keywords[0] + " " + text
			match := whole.pattern.FindStringSubmatchIndex(text)
			if match == nil {
				continue
			}
			start, end := secretOf(match, whole.group)
			if !whole.accepts([]byte(text[start:end])) {
				continue
			}
			matched++
			if strings.Contains(new(Redactor).String(text), text[start:end]) {
				t.Errorf("%s: %.150q was left", upstream.ID, text)
				break
			}
		}
		if matched == 0 {
			t.Errorf("%s accepts nothing that it matches", upstream.ID)
		}
	}
}
