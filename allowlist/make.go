package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A recipe is what a make target or a just recipe needs and runs.
type recipe struct {
	needs []string
	lines []string
}

// A makefile is as much of one as can be read without evaluating its functions.
type makefile struct {
	rules       map[string]*recipe
	variables   map[string]string
	overridden  map[string]bool
	defaultGoal string
	// shellCalls holds the commands of $(shell ...) met so far.
	shellCalls []string
	budget     int
}

func (in *invocation) readMake() bool {
	in.projectCode("make", word{})
	in.touch(effect.Read, part(word{}, "."), false)
	m := &makefile{rules: map[string]*recipe{}, variables: map[string]string{"MAKE": "make", "RM": "rm -f", "CURDIR": in.dirOrUnknown()}, overridden: map[string]bool{}, budget: 4 * maxFileSize}
	var goals []word
	for _, operand := range in.operands {
		if name, value, assigns := strings.Cut(plain(operand), "="); assigns {
			m.variables[name], m.overridden[name] = value, true
		} else {
			goals = append(goals, operand)
		}
	}
	names := in.values("--file")
	for _, name := range [...]string{"GNUmakefile", "makefile", "Makefile"} {
		if _, ok := in.readNamed(part(word{}, name)); ok && len(names) == 0 {
			names = []word{part(word{}, name)}
		}
	}
	for _, text := range in.values("--eval") {
		in.parseMakefile(m, plain(text), 0)
	}
	for _, name := range names {
		text, _ := in.readNamed(name)
		if (name.Text == "-" || isStdin(name)) && in.stdin != nil {
			text = in.stdin.Text
		}
		in.parseMakefile(m, text, 0)
	}
	if len(goals) == 0 {
		goals = []word{part(word{}, m.defaultGoal)}
	}
	for _, goal := range goals {
		if opaque(goal) {
			in.unknownWord(goal, "has a target that is unknown until run time")
		} else if m.rules[goal.Text] == nil && !in.surely("-n") {
			in.unreadTask(goal)
		}
		in.readTask(goal, func() { in.makeTarget(m, in.elsewhere(goal), goal.Text) })
	}
	for _, command := range m.shellCalls {
		in.projectScript(in.elsewhere(word{}), command, nil)
	}
	return true
}

func (in *invocation) makeTarget(m *makefile, f frame, target string) {
	rule := m.rules[target]
	if rule == nil {
		return
	}
	delete(m.rules, target)
	f = f.step(target)
	for _, need := range rule.needs {
		in.makeTarget(m, f, need)
	}
	m.variables["@"] = target
	for _, line := range rule.lines {
		// A dry run still runs the lines that are marked with +.
		if in.surely("-n", "-q") && !strings.HasPrefix(strings.TrimLeft(line, "@- "), "+") {
			continue
		}
		if command := strings.TrimLeft(m.expand(line, 0), "@-+ \t"); in.firstOpening(in.dir + "\x00make\x00" + command) {
			in.projectScript(f, command, nil)
		}
	}
}

// parseMakefile takes both sides of every conditional, since either may run.
func (in *invocation) parseMakefile(m *makefile, text string, depth int) {
	var current []*recipe
	defining := ""
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		directive, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case defining != "" && directive == "endef":
			defining = ""
		case defining != "":
			m.variables[defining] += strings.TrimLeft(line, "\t@") + "\n"
		case strings.HasPrefix(line, "\t") && len(current) > 0:
			for _, rule := range current {
				rule.lines = append(rule.lines, line[1:])
			}
		case directive == "define":
			defining = strings.Trim(rest, " :=")
		case directive == "include" || directive == "-include" || directive == "sinclude":
			for name := range strings.FieldsSeq(m.expand(rest, 0)) {
				if included, ok := in.readNamed(part(word{}, name)); ok && depth < maxNesting && m.spend(len(included)) {
					in.parseMakefile(m, included, depth+1)
				}
			}
		case directive != "" && directive[0] != '#' && !slices.Contains([]string{"ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"}, directive):
			current = m.statement(line)
		}
	}
}

func (m *makefile) spend(size int) bool {
	m.budget -= size + 1
	return m.budget > 0
}

// statement reads an assignment or a rule, and returns the rules that the next recipe lines belong to.
func (m *makefile) statement(line string) (rules []*recipe) {
	at := indexOutsideReferences(line, ":=")
	if at < 0 {
		m.expand(line, 0)
		return nil
	}
	if after := strings.TrimLeft(line[at:], ":"); strings.HasPrefix(after, "=") {
		value, _, _ := strings.Cut(after[1:], "#")
		m.assign(line[:at], strings.TrimSpace(value), line[at] == ':')
		return nil
	}
	needs, inline, _ := strings.Cut(strings.TrimLeft(line[at:], ":"), ";")
	needs, _, _ = strings.Cut(needs, "#")
	if indexOutsideReferences(needs, "=") >= 0 {
		return nil
	}
	for target := range strings.FieldsSeq(m.expand(line[:at], 0)) {
		if m.rules[target] == nil {
			m.rules[target] = &recipe{}
		}
		rule := m.rules[target]
		rule.needs = append(rule.needs, strings.Fields(m.expand(needs, 0))...)
		if inline != "" {
			rule.lines = append(rule.lines, inline)
		}
		if m.defaultGoal == "" && !strings.HasPrefix(target, ".") && !strings.Contains(target, "%") {
			m.defaultGoal = target
		}
		rules = append(rules, rule)
	}
	return rules
}

func (m *makefile) assign(left, value string, immediate bool) {
	words := strings.Fields(strings.TrimRight(left, "?+! "))
	if len(words) == 0 || m.overridden[words[len(words)-1]] {
		return
	}
	name := words[len(words)-1]
	old, defined := m.variables[name]
	if immediate {
		value = strings.ReplaceAll(m.expand(value, 0), "$", "$$")
	}
	switch {
	case strings.HasSuffix(left, "!"):
		m.shellCalls, value = append(m.shellCalls, m.expand(value, 0)), anything
	case strings.HasSuffix(left, "+"):
		value = old + " " + value
	case strings.HasSuffix(left, "?") && defined:
		value = old
	}
	if m.variables[name] = value; name == ".DEFAULT_GOAL" {
		m.defaultGoal = value
	}
}

// expand replaces references by their values, and functions by an unknown one.
func (m *makefile) expand(text string, depth int) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		if out.WriteString(before); !found || rest == "" {
			return out.String()
		}
		if !m.spend(len(before)) || depth > maxNesting {
			return out.String() + anything
		}
		name := rest[:1]
		text = rest[1:]
		if name == "(" || name == "{" {
			end := indexOutsideReferences(text+")", ")}")
			if end < 0 {
				return out.String() + anything
			}
			name, text = m.expand(text[:end], depth+1), text[min(end+1, len(text)):]
		}
		if command, ok := strings.CutPrefix(name, "shell "); ok {
			m.shellCalls = append(m.shellCalls, command)
		}
		if called, ok := strings.CutPrefix(name, "call "); ok {
			name, _, _ = strings.Cut(called, ",")
		}
		if value, ok := m.variables[name]; ok && m.spend(len(value)) {
			out.WriteString(m.expand(value, depth+1))
		} else if name == "$" {
			out.WriteString("$")
		} else {
			out.WriteString(anything)
		}
	}
}

// indexOutsideReferences finds the first of some letters that is in no parentheses or braces.
func indexOutsideReferences(text, letters string) int {
	depth := 0
	for i := range len(text) {
		switch {
		case depth == 0 && strings.IndexByte(letters, text[i]) >= 0:
			return i
		case text[i] == '(' || text[i] == '{':
			depth++
		case text[i] == ')' || text[i] == '}':
			depth--
		}
	}
	return -1
}
