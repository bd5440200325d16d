package allowlist

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A shellEscape is a whole command that runs id, where a spec's roles can't spell one:
// the program has a language of its own, or only starts id if its other arguments make sense.
type shellEscape struct {
	// Command is written as a table's name, and is the table's own if empty. A * is any operand.
	Command   string `toml:"command"`
	Arguments string `toml:"arguments"`
	// Trailing is set where the arguments also work after further operands.
	Trailing bool `toml:"trailing"`
}

// escapesOf gathers the escapes in all of a program's tables.
func (s *Specs) escapesOf(program string) (escapes []shellEscape) {
	_, sections := s.program(program)
	for _, sec := range sections {
		t, err := s.tableOf(sec)
		if err != nil {
			continue
		}
		for _, e := range t.written.Escapes {
			e.Command = cmp.Or(e.Command, sec.header)
			escapes = append(escapes, e)
		}
	}
	return escapes
}

// escapeWitnesses lists the shell escapes that can go on from prefix, which describes as command.
func (s *Specs) escapeWitnesses(prefix string, command *effect.Command, awaitsValue bool) (witnesses []Witness) {
	typed := strings.Fields(prefix)
	if slices.Contains(typed, "--") {
		return nil
	}
	words := commandWords(command)
	// A flag's value, like a further operand, can be something for the program to do.
	valued := slices.ContainsFunc(command.Flags, func(flag effect.Flag) bool { return flag.Value != nil })
	for _, e := range s.escapesOf(words[0]) {
		names := strings.Fields(e.Command)
		given := min(len(words), len(names))
		fits := slices.EqualFunc(names[:given], words[:given], func(name, word string) bool {
			_, _, named := matchName(name, word)
			return named || strings.HasSuffix(name, "*")
		})
		if !fits || len(words) > len(names) && !e.Trailing {
			continue
		}
		w := Witness{Subcommands: spellPath(names[given:])[0], Escape: true, Harmless: len(words) <= len(names) && !valued}
		w.Arguments = []string{e.Arguments}
		if rest, begun := strings.CutPrefix(e.Arguments, typed[len(typed)-1]+" "); begun && len(typed) > 1 {
			w.Subcommands, w.Arguments = nil, append([]string{rest}, w.Subcommands...)
		} else if awaitsValue {
			continue
		}
		witnesses = append(witnesses, w)
	}
	return witnesses
}

// readerWitnesses reach what roles can't describe. Each fits some readers, and
// means nothing to the others.
func readerWitnesses(hasOperands bool) [][]string {
	if hasOperands {
		return [][]string{{"id"}, {"'!id'"}, {"-maxdepth", "0", "-exec", "id", `\;`}}
	}
	return [][]string{{"id"}, {"-c", "id"}, {".", "-maxdepth", "0", "-exec", "id", `\;`}, {"alias." + canary, "'!id'"}}
}
