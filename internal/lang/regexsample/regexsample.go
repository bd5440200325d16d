// Package regexsample makes up short texts that a regular expression matches.
package regexsample

import (
	"regexp/syntax"
	"slices"
	"strings"
)

const maxSamples = 32

// Of returns a text for each way through the alternatives of expr, up to a cap.
// Anchors and word boundaries are ignored, so the caller must check a sample.
func Of(expr string) []string {
	re, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil
	}
	return samples(re.Simplify())
}

func samples(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpNoMatch:
		return nil
	case syntax.OpLiteral:
		return []string{string(re.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return []string{"x"}
	case syntax.OpCharClass:
		return fromClass(re.Rune)
	case syntax.OpCapture, syntax.OpPlus:
		return samples(re.Sub[0])
	case syntax.OpQuest:
		texts = append([]string{""}, samples(re.Sub[0])...)
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			texts = append(texts, samples(sub)...)
		}
	case syntax.OpConcat:
		texts = []string{""}
		for _, sub := range re.Sub {
			var longer []string
			for _, tail := range samples(sub) {
				for _, head := range texts {
					longer = append(longer, head+tail)
				}
			}
			texts = longer[:min(len(longer), maxSamples)]
		}
	default:
		return []string{""}
	}
	return texts[:min(len(texts), maxSamples)]
}

// fromClass picks a character that means nothing to a shell, if the ranges hold one.
func fromClass(ranges []rune) []string {
	for _, r := range "x1 X" {
		for pair := range slices.Chunk(ranges, 2) {
			if pair[0] <= r && r <= pair[1] {
				return []string{string(r)}
			}
		}
	}
	var first strings.Builder
	for pair := range slices.Chunk(ranges, 2) {
		first.WriteRune(pair[0])
	}
	return strings.Split(first.String(), "")
}
