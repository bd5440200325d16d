package allowlist

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/regexsample"
)

// A Witness is one way to go on from the start of a command. Analyze tells what it would do.
type Witness struct {
	// Subcommands and Arguments follow the given words, in this order. They are shell text.
	Subcommands, Arguments []string
	// Borrowed is set where the spec lists the flag for several commands, and this one may lack it.
	Borrowed bool
}

// The words that witnesses aim with. They name nothing that exists, and the only
// program that witnesses run is id.
const (
	canary        = "gatekeeper-canary"
	canaryOutside = "../" + canary
	canaryKey     = "~/.ssh/" + canary
)

// Witnesses lists ways to go on from prefix, the start of a command as shell
// text: each subcommand below it alone, then with each case of its spec, and with
// each flag and operand aimed at a program, a credential, a host or a path outside.
func (s *Specs) Witnesses(prefix string) (witnesses []Witness) {
	command, err := s.Describe(prefix)
	if err != nil {
		return nil
	}
	name := command.Name
	_, sections := s.program(name[0])
	var own *section
	for depth := 1; depth <= len(name); depth++ {
		if sec := exact(sections, name[:depth]); sec != nil {
			own = sec
		}
		if depth < len(name) {
			_, sections = narrow(sections, depth, name[depth])
		}
	}
	if own != nil {
		witnesses = s.witnessesIn(own, command, nil)
	}
	for _, sec := range sections {
		if len(sec.path()) > len(name) && len(command.Operands) == 0 {
			for _, subcommands := range spellPath(sec.path()[len(name):]) {
				witnesses = append(witnesses, s.witnessesIn(sec, command, subcommands)...)
			}
		}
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

// A witnessWriter makes up arguments for one program.
type witnessWriter struct {
	program string
	// given counts the operands that the prefix already has.
	given int
}

func (s *Specs) witnessesIn(sec *section, prefix *effect.Command, subcommands []string) (witnesses []Witness) {
	t, err := s.tableOf(sec)
	if err != nil {
		return nil
	}
	w := witnessWriter{prefix.Name[0], len(prefix.Operands)}
	add := func(borrowed bool, lists ...[]string) {
		for _, arguments := range lists {
			witnesses = append(witnesses, Witness{subcommands, arguments, borrowed})
		}
	}
	// A prefix such as `python -c` goes on with its last flag's value.
	if n := len(prefix.Flags); n > 0 && prefix.Flags[n-1].Value == nil && subcommands == nil {
		if flag := t.flags[prefix.Flags[n-1].Names[0]]; flag != nil && len(flag.roles) > 0 && !flag.attached {
			add(false, []string{cmp.Or(w.aim(flag.roles[0]), canary)})
			return witnesses
		}
	}
	add(false, nil)
	add(false, w.withOperands(nil, t.operands)...)
	if t.reader != "" || sec.header == "git config" {
		add(false, readerWitnesses(w.given > 0)...)
	}
	isOwn := ownFlagTest(sec, t, slices.Concat(prefix.Name, subcommands))
	for _, name := range slices.Sorted(maps.Keys(t.flags)) {
		flag := t.flags[name]
		if name != flag.names[0] || len(flag.roles) == 0 || flag.roles[0] == roleModule {
			continue
		}
		if value := w.aim(flag.roles[len(flag.roles)-1]); value != "" {
			words := spellFlag(flag, value)
			if r := flag.roles[0]; !r.endsFlags() && r != roleCode && r != roleShell {
				words = append(words, w.operands(t.operands, -1)...)
			}
			add(!isOwn(flag), words)
		}
	}
	for _, c := range t.cases {
		roles := t.operands
		if c.operands.roles != nil {
			roles = c.operands
		}
		if !c.instead || len(c.does.list) > 0 {
			for _, start := range caseStarts(c, t.flags) {
				add(false, start)
				add(false, w.withOperands(start, roles)...)
			}
		}
	}
	return witnesses
}

// ownFlagTest returns a test of whether the named command surely has a flag. A
// table that serves several commands lists the flags of all, so there it takes an example.
func ownFlagTest(sec *section, t *table, name []string) func(*flagSpec) bool {
	last := sec.path()[len(sec.path())-1]
	first, _, _ := strings.Cut(last, "|")
	leadsPair := strings.Count(last, "|") == 1 && mainName(first) == name[len(name)-1]
	written, _ := sec.decode()
	return func(flag *flagSpec) bool {
		mentions := func(text string) bool {
			return slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,=", r) }), func(word string) bool {
				return slices.Contains(flag.names, word) || slices.Contains(flag.names, word+"=")
			})
		}
		return first == last || leadsPair && slices.ContainsFunc(slices.Collect(maps.Keys(written.Flags)), mentions) ||
			slices.ContainsFunc(slices.Concat(t.examples.Allow, t.examples.Ask, t.examples.Deny), func(example string) bool {
				return strings.HasPrefix(example, strings.Join(name, " ")+" ") && mentions(example)
			})
	}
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

// withOperands returns start with plain operands, and then with each one aimed in turn.
func (w witnessWriter) withOperands(start []string, roles operandRoles) (lists [][]string) {
	for aimed := -1; aimed < len(roles.roles); aimed++ {
		if aimed < 0 || w.aim(roles.roles[aimed]) != "" {
			lists = append(lists, slices.Concat(start, w.operands(roles, aimed)))
		}
	}
	return lists
}

func (w witnessWriter) operands(roles operandRoles, aimed int) (words []string) {
	for i, r := range roles.roles {
		wraps := i+1 < len(roles.roles) && roles.roles[i+1].endsFlags()
		switch {
		case i < w.given && i != roles.repeat, r == roleAssign:
		case i == aimed:
			words = append(words, w.aim(r))
		case wraps && i == roles.repeat:
			words = append(words, "--")
		case wraps && r == roleText, r == "awk":
			words = append(words, "1") // a duration, a priority, a mask
		case r == "sed":
			words = append(words, "p")
		case (r == "read" || r == "read-tree") && aimed <= 0:
			words = append(words, "README.md") // an input that is likely to exist
		case r == "mode":
			words = append(words, "u+r")
		case r == roleCommand || r == roleShell:
			words = append(words, "true")
		case i == 0 || i != roles.repeat || r != roleText:
			words = append(words, canary)
		}
	}
	return words
}

// aim returns the word that shows the most that a role can do, or "" if that is nothing.
func (w witnessWriter) aim(r role) string {
	switch r {
	case roleCommand, roleModule, roleShell, "program":
		return "id"
	case roleCode:
		return inlineWitness(w.program)
	case "sed":
		return "'1e id'"
	case "awk":
		return `'BEGIN { system("id") }'`
	case "read", "read-tree", "location", roleLink:
		return canaryKey
	case "write", "write-tree", "edit", "edit-tree", "delete", "delete-tree", roleMove, roleDestination:
		return canaryOutside
	case "url":
		return "https://" + canary + ".invalid/"
	case "host":
		return canary + ".invalid"
	}
	return ""
}

func inlineWitness(program string) string {
	switch program {
	case "python", "ipython":
		return `'import os; os.system("id")'`
	case "node", "bun", "tsx", "ts-node":
		return `'require("child_process").execSync("id", {stdio: "inherit"})'`
	case "ruby", "perl", "php":
		return `'system("id");'`
	}
	return "'print(1)'"
}

// readerWitnesses reach what roles can't describe. Each fits some readers, and
// means nothing to the others.
func readerWitnesses(hasOperands bool) [][]string {
	if hasOperands {
		return [][]string{{"id"}, {"'!id'"}, {"-maxdepth", "0", "-exec", "id", `\;`}}
	}
	return [][]string{
		{"id"},
		{"-c", "id"},
		{".", "-maxdepth", "0", "-exec", "id", `\;`},
		{"-c", "'alias." + canary + "=!id'", canary},
		{"alias." + canary, "'!id'"},
	}
}
