package shellparse

import (
	"slices"
	"strings"
)

type trap struct {
	handler Word
	call    *Call
	// anyTime is set unless the trap is for EXIT alone.
	anyTime bool
}

func (w *walker) setTrap(call *Call, s *state) {
	options, rest := splitOptions(call.Args[1:], "")
	if len(options.letters) > 0 || len(rest) == 0 || len(rest) == 1 && !rest[0].Splits || rest[0].is("-") || rest[0].is("") {
		return
	}
	set := trap{handler: rest[0], call: call}
	for _, signal := range rest[1:] {
		name := strings.ToUpper(signal.value())
		set.anyTime = set.anyTime || name != "EXIT" && name != "0"
	}
	if !slices.ContainsFunc(w.traps, func(old trap) bool { return old.handler.same(set.handler) && old.anyTime == set.anyTime }) {
		w.traps = append(w.traps, set)
	}
	if set.anyTime {
		w.runTrap(set, states{s})
	}
}

// signalTraps walks the handlers again for each new state, since a signal may come at any time.
func (w *walker) signalTraps(before, after states) {
	for _, s := range after {
		if slices.ContainsFunc(before, s.equal) {
			continue
		}
		for _, t := range w.traps {
			if t.anyTime {
				w.runTrap(t, states{s})
			}
		}
	}
}

func (w *walker) exitTraps(final states) {
	for _, t := range w.traps {
		if in := final.union(w.exited); len(in) > 0 {
			w.runTrap(t, in)
		}
	}
}

func (w *walker) runTrap(t trap, in states) {
	w.subshell(in, func(in states) outcome {
		result := w.evaluate(t.handler, t.call, in)
		// A handler that changes the shell does so at a point that can't be foreseen.
		if t.anyTime && slices.ContainsFunc(result.all(), func(s *state) bool { return !slices.ContainsFunc(in, s.equal) }) {
			w.hazard(Opaque, t.call.Span)
		}
		return result
	})
}
