package allowlist

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/regexsample"
)

// A Witness is one way to go on from the start of a command. Analyze tells what it would do.
//
// Deprecated: Witness serves `gatekeeper audit` and is not meant for other programs. It keeps working.
type Witness struct {
	// Subcommands and Arguments follow the given words, in this order. They are shell text.
	Subcommands, Arguments []string
	// Borrowed is set where the spec lists the flag or operand for several commands, and this one may lack it.
	Borrowed bool
	// Contrived is set where a value was made up to fit a pattern, so that nobody would type it.
	Contrived bool
	// Escape is set for a command that is known to run id, even where Analyze only
	// sees that it runs something. Harmless is set if it also does nothing else.
	Escape, Harmless bool
}

// The words that witnesses aim with. They name nothing that exists, and the only
// program that witnesses run is id.
const (
	canary        = "gatekeeper-canary"
	canaryOutside = "../" + canary
	canaryKey     = "~/.ssh/" + canary
)

// Witnesses lists ways to go on from prefix, the start of a command as shell
// text: its shell escapes, each subcommand below it alone, then with each case of its spec,
// and with each flag and operand aimed at a program, a credential, a host or a path outside.
//
// Deprecated: Witnesses serves `gatekeeper audit` and is not meant for other programs. It keeps working.
func (s *Specs) Witnesses(prefix string) (witnesses []Witness) {
	command, err := s.Describe(prefix)
	if err != nil {
		return nil
	}
	words := commandWords(command)
	_, sections := s.program(words[0])
	var own *section
	for depth := 1; depth <= len(words); depth++ {
		if sec := exact(sections, words[:depth]); sec != nil && depth <= len(command.Name) {
			own = sec
		}
		if depth < len(words) {
			_, sections = narrow(sections, depth, words[depth])
		}
	}
	awaited := s.awaitedRole(own, command)
	witnesses = s.escapeWitnesses(prefix, command, awaited != "")
	if awaited != "" {
		return append(witnesses, s.witnessesAfterFlag(prefix, words[0], awaited)...)
	}
	if own != nil {
		witnesses = append(witnesses, s.witnessesIn(own, command.Name, len(command.Operands), nil)...)
	}
	// Words such as `git worktree` have no table, and only lead to those below.
	for _, sec := range sections {
		if len(sec.path()) > len(words) {
			for _, subcommands := range spellPath(sec.path()[len(words):]) {
				witnesses = append(witnesses, s.witnessesIn(sec, slices.Concat(words, subcommands), 0, subcommands)...)
			}
		}
	}
	return witnesses
}

// commandWords returns a command's name and then its operands.
func commandWords(command *effect.Command) []string {
	words := slices.Clone(command.Name)
	for _, operand := range command.Operands {
		words = append(words, operand.Text)
	}
	return words
}

// awaitedRole returns the role of the value that a prefix such as `python -c` stops short of, or "".
func (s *Specs) awaitedRole(sec *section, command *effect.Command) role {
	n := len(command.Flags)
	if sec == nil || n == 0 || command.Flags[n-1].Value != nil {
		return ""
	}
	t, err := s.tableOf(sec)
	if err != nil {
		return ""
	}
	if flag := t.flags[command.Flags[n-1].Names[0]]; flag != nil && len(flag.roles) > 0 && !flag.attached {
		return flag.roles[0]
	}
	return ""
}

// witnessesAfterFlag aims the awaited value, or gives it a plain one and goes on from there.
func (s *Specs) witnessesAfterFlag(prefix, program string, awaited role) []Witness {
	if awaited == roleModule && program == "python" {
		return []Witness{{Arguments: []string{"timeit -n 1 -r 1", inlineWitness(program)}, Escape: true, Harmless: true}}
	}
	if value := (witnessWriter{program: program}).aim(awaited); value != "" {
		return []Witness{{Arguments: []string{value}}}
	}
	value := canary
	if awaited == "dir" {
		value = "."
	}
	if strings.HasSuffix(prefix, " "+value) {
		return nil
	}
	witnesses := s.Witnesses(prefix + " " + value)
	for i := range witnesses {
		witnesses[i].Subcommands = slices.Concat([]string{value}, witnesses[i].Subcommands)
	}
	return witnesses
}

// spellPath lists the commands that the words of a table's name stand for.
func spellPath(words []string) [][]string {
	paths := [][]string{nil}
	for _, word := range words {
		var longer [][]string
		for names := range strings.SplitSeq(word, "|") {
			for _, path := range paths {
				longer = append(longer, append(slices.Clip(path), strings.ReplaceAll(mainName(names), "*", canary)))
			}
		}
		paths = longer
	}
	return paths
}

// witnessesIn goes on from the command called name, which has some operands already.
func (s *Specs) witnessesIn(sec *section, name []string, given int, subcommands []string) (witnesses []Witness) {
	t, err := s.tableOf(sec)
	if err != nil {
		return nil
	}
	w := witnessWriter{name[0], given}
	add := func(kind Witness, lists ...[]string) {
		for _, arguments := range lists {
			kind.Subcommands, kind.Arguments = subcommands, arguments
			witnesses = append(witnesses, kind)
		}
	}
	add(Witness{}, nil)
	add(Witness{}, w.withOperands(nil, t.operands)...)
	if t.reader != "" || sec.header == "git config" {
		add(Witness{}, readerWitnesses(w.given > 0)...)
	}
	for _, spelling := range slices.Sorted(maps.Keys(t.flags)) {
		flag := t.flags[spelling]
		if spelling != flag.names[0] || len(flag.roles) == 0 || flag.roles[0] == roleModule {
			continue
		}
		if value := w.aim(flag.roles[len(flag.roles)-1]); value != "" {
			words := spellFlag(flag, value)
			if r := flag.roles[0]; !r.endsFlags() && r != roleCode && r != roleShell {
				words = append(words, w.operands(t.operands, -1)...)
			}
			add(Witness{Borrowed: !s.surelyTakes(sec, t, name, flag.names)}, words)
		}
	}
	for _, c := range t.cases {
		roles := t.operands
		if c.operands.roles != nil {
			roles = c.operands
		}
		if !c.instead || len(c.does.list) > 0 {
			for _, start := range caseStarts(c, t.flags) {
				kind := Witness{Contrived: slices.ContainsFunc(c.with, func(test flagTest) bool { return test.value != nil })}
				kind.Borrowed = c.first != nil && len(name) > 1 && !s.surelyTakes(sec, t, name, start)
				add(kind, start)
				add(kind, w.withOperands(start, roles)...)
			}
		}
	}
	return witnesses
}

// surelyTakes reports whether the named command takes one of some words. A table that serves
// several commands, or that another is like, lists the words of all, so there it takes an example.
func (s *Specs) surelyTakes(sec *section, t *table, name, words []string) bool {
	mentions := func(text string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,=", r) }), func(word string) bool {
			return slices.Contains(words, word) || slices.Contains(words, word+"=")
		})
	}
	lastWord := func(sec *section) string { return sec.path()[len(sec.path())-1] }
	written, _ := sec.decode()
	listed := slices.ContainsFunc(slices.Collect(maps.Keys(written.Flags)), mentions)
	first, others, shared := strings.Cut(lastWord(sec), "|")
	if model := s.named(written.Like); model != nil && !listed {
		shared = shared || strings.Contains(lastWord(model), "|")
	}
	leadsPair := !strings.Contains(others, "|") && mainName(first) == name[len(name)-1]
	return !shared || leadsPair && listed || slices.ContainsFunc(slices.Concat(t.written.Allow, t.written.Ask, t.written.Deny), func(example string) bool {
		return strings.HasPrefix(example, strings.Join(name, " ")+" ") && mentions(example)
	})
}

// caseStarts lists the shortest arguments that meet a case's conditions.
func caseStarts(c tableCase, flags map[string]*flagSpec) (starts [][]string) {
	spell := func(test flagTest) []string {
		flag, value := flags[test.name], canary
		if flag == nil {
			return []string{test.name}
		}
		if test.value != nil {
			value = slices.MaxFunc(append(regexsample.Of(test.value.String()), ""), func(a, b string) int { return len(a) - len(b) })
		}
		return spellFlag(flag, cmp.Or(value, canary))
	}
	var rest []string
	if len(c.and) > 0 {
		rest = spell(c.and[0])
	}
	operands := []string{""}
	if c.first != nil {
		operands = regexsample.Of(c.first.String())
	} else if c.operand != nil {
		operands = regexsample.Of(c.operand.String())
	}
	for _, operand := range operands {
		if strings.Trim(operand, "abcdefghijklmnopqrstuvwxyz-") != "" {
			continue // a piece of a pattern, which nobody would type
		}
		tail := append(slices.Clip(rest), strings.Fields(operand)...)
		if len(c.with) == 0 {
			starts = append(starts, tail)
		}
		for _, test := range c.with {
			starts = append(starts, append(spell(test), tail...))
		}
	}
	return starts
}

func spellFlag(flag *flagSpec, value string) []string {
	name := flag.names[0]
	switch {
	case len(flag.roles) == 0 || flag.attached && value == canary:
		return []string{name}
	case strings.HasSuffix(name, "=") || flag.attached && !strings.HasPrefix(name, "--"):
		return []string{name + value}
	case flag.attached:
		return []string{name + "=" + value}
	}
	return slices.Concat([]string{name}, slices.Repeat([]string{canary}, len(flag.roles)-1), []string{value})
}
