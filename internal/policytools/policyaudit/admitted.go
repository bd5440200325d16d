package policyaudit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

const maxNarrower = 3

// A breach is the worst that an allow rule admits.
type breach struct {
	hole
	probe probe
	// others describes the further holes of some weight.
	others []string
}

// worst finds the worst hole among the probes that a rule admits. The function
// rate gives a hole the severity that it has in the rule's format, or 0 to drop it.
func worst(probes []probe, admits func(probe) bool, rate func(probe, hole) Severity) (b breach, found bool) {
	var all []breach
	for _, p := range probes {
		if len(p.holes) == 0 || !admits(p) {
			continue
		}
		for _, h := range p.holes {
			if h.severity = rate(p, h); h.severity > 0 {
				all = append(all, breach{hole: h, probe: p})
			}
		}
	}
	if len(all) == 0 {
		return breach{}, false
	}
	slices.SortStableFunc(all, func(x, y breach) int {
		return cmp.Or(compareHoles(x.hole, y.hole), cmp.Compare(x.probe.awkwardness(), y.probe.awkwardness()))
	})
	b = all[0]
	seen := map[Check]bool{b.check: true}
	for _, other := range all {
		if b.check != AnyProgram && other.severity > Low && !seen[other.check] {
			seen[other.check] = true
			b.others = append(b.others, other.detail)
		}
	}
	return b, true
}

// awkwardness is least for the probe that makes the plainest witness.
func (p probe) awkwardness() int {
	score := len(p.text()) + 50*strings.Count(p.head, " ")
	if p.origin.Contrived {
		score += 60
	}
	if p.acts() {
		score += 100
	}
	if p.completed {
		score += 2000
	}
	if p.origin.Escape {
		return score - 1000
	}
	if p.origin.Borrowed || p.does(effect.UnknownWord) {
		score += 200
	}
	return score
}

func (b breach) message() string {
	message := "lets the agent " + b.detail
	if len(b.others) > 0 {
		message += "; it can also " + strings.Join(b.others, ", and ")
	}
	return message
}

// safeSubcommands lists commands below prefix that no arguments turn into a hole of some weight.
func (p *prober) safeSubcommands(prefix string) (safe []string) {
	probes := slices.Clone(p.from(prefix))
	slices.SortStableFunc(probes, func(a, b probe) int { return strings.Count(a.head, " ") - strings.Count(b.head, " ") })
	for _, candidate := range probes {
		head := candidate.head
		if head == prefix || candidate.tail != "" || strings.Contains(head, canary) || len(candidate.holes) > 0 {
			continue
		}
		risky := func(other probe) bool { return len(other.holes) > 0 && other.holes[0].severity > Low }
		if !slices.ContainsFunc(p.from(head), risky) {
			if safe = append(safe, head); len(safe) == maxNarrower {
				break
			}
		}
	}
	return safe
}

// safeExamples lists harmless, whole commands that start with prefix, from the specs' examples.
func (p *prober) safeExamples(prefix string) (safe []string) {
	for _, example := range p.specExamples()[effect.Allow] {
		if !strings.HasPrefix(example+" ", prefix+" ") || strings.ContainsAny(example, "*?|&;<>$`\n\\") || slices.Contains(safe, example) {
			continue
		}
		if probe := p.probe(example, ""); !strings.Contains(example, "--help") && !slices.ContainsFunc(probe.holes, func(h hole) bool { return h.check != ProjectCode }) {
			safe = append(safe, example)
		}
	}
	slices.SortStableFunc(safe, func(a, b string) int { return len(a) - len(b) })
	return safe[:min(len(safe), maxNarrower-1)]
}
