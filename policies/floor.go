package policies

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A floor is a layer that no other can loosen: the system's, an untrusted
// project's, or a preset's fixed rules. Its allow rules only make exceptions to
// its own asks.
type floor struct {
	name string
	ruleSet
	// preset is set where the layer names one.
	preset []*EffectRule
	mcp    mcpRules
	// unconfined is the verdict for a line that would run with no sandbox.
	unconfined   effect.Verdict
	unconfinedAt Origin
}

func newFloor(f *file, preset []*EffectRule) *floor {
	fl := &floor{name: f.name, preset: preset, mcp: f.mcp, unconfined: effect.Allow}
	fl.add(f.ruleSet)
	demand := func(verdict effect.Verdict, at Origin) {
		if verdict < fl.unconfined {
			fl.unconfined, fl.unconfinedAt = verdict, at
		}
	}
	for _, a := range f.assignments {
		if a.Key == "sandbox.tier" && a.value != "any" {
			demand(effect.Deny, a.Origin)
		} else if a.Key == "paths.secret" {
			demand(effect.Ask, a.Origin)
		}
	}
	for _, rule := range slices.Concat(fl.effects, preset) {
		if slices.Contains(rule.Kinds, string(effect.Unsandboxed)) {
			demand(rule.Verdict, rule.Origin)
		} else if rule.Verdict != effect.Allow && slices.ContainsFunc(rule.Kinds, func(kind string) bool { return hasZone(effect.Kind(kind)) }) {
			demand(effect.Ask, rule.Origin)
		}
	}
	return fl
}

// restricts reports whether the floor asks about or denies any command.
func (f *floor) restricts() bool {
	return len(f.preset) > 0 ||
		slices.ContainsFunc(f.commands, func(r *Rule) bool { return r.Verdict != effect.Allow }) ||
		slices.ContainsFunc(f.effects, func(r *EffectRule) bool { return r.Uncontained != effect.Allow })
}

// forbids returns the floor's rule against some of what a standing grant would
// permit, or nil. Project code uses such a grant with no effect to judge, so it
// has to be held against the floor when it is loaded.
func (f *floor) forbids(kind effect.Kind, target string, zones ...effect.Zone) *EffectRule {
	kinds := []effect.Kind{kind}
	if kind == effect.Write {
		kinds = append(kinds, effect.Delete, effect.Read)
	}
	for _, kind := range kinds {
		for _, zone := range zones {
			e := &effect.Effect{Kind: kind, Target: target, Recursive: true}
			if verdict, rule := f.judge(f.preset, nil, e, zone, true); verdict != effect.Allow {
				return rule
			}
			// A pattern such as /data/*.key may fit something below the path.
			for _, rule := range f.effects {
				if rule.Verdict != effect.Allow && isPath(kind) && slices.Contains(rule.Kinds, string(kind)) && slices.ContainsFunc(rule.Targets, func(pattern string) bool {
					fixed, _, wild := strings.Cut(pattern, "*")
					return wild && strings.HasPrefix(target+"/", fixed)
				}) {
					return rule
				}
			}
		}
	}
	return nil
}
