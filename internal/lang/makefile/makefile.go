// Package makefile reads as much of a makefile as can be read without evaluating its functions.
package makefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

const (
	// maxDepth bounds the nesting of includes and of references.
	maxDepth = 24
	// maxExpansion bounds the bytes that includes and references add up to.
	maxExpansion = 32 << 20
)

// A Call is what make is given.
type Call struct {
	Dir string
	// Texts holds the makefiles, in order.
	Texts []string
	// Assignments holds the NAME=value arguments. With no Goals, the default one is made.
	Assignments, Goals []string
	DryRun             bool
	// Include returns the text of an included file.
	Include func(name string) (string, bool)
}

// A Plan is what make would run.
type Plan struct {
	DefaultGoal string
	// Tasks has an entry for each goal. It is nil for one that has no rule, or is made already.
	Tasks []*action.Task
	// ShellCalls holds the commands of $(shell ...) and !=.
	ShellCalls []string
}

// Read returns what a call would run. With an error, the plan is only a part of that.
func Read(call Call) (plan Plan, err error) {
	m := &makefile{
		rules:      map[string]*rule{},
		variables:  map[string][]byte{"MAKE": []byte("make"), "RM": []byte("rm -f"), "CURDIR": []byte(call.Dir)},
		overridden: map[string]bool{}, expanding: map[string]bool{},
		budget: maxExpansion, include: call.Include,
	}
	for _, assignment := range call.Assignments {
		name, value, _ := strings.Cut(assignment, "=")
		m.variables[name], m.overridden[name] = []byte(value), true
	}
	for _, text := range call.Texts {
		m.parse(text, 0)
	}
	if len(call.Goals) == 0 {
		call.Goals = []string{m.defaultGoal}
	}
	for _, goal := range call.Goals {
		plan.Tasks = append(plan.Tasks, m.task(goal, call.DryRun))
	}
	if plan.DefaultGoal, plan.ShellCalls = m.defaultGoal, m.shellCalls; m.budget <= 0 {
		err = fmt.Errorf("the makefile expands to more than the cap of %d MiB", maxExpansion>>20)
	}
	return plan, err
}

type rule struct{ needs, lines []string }

type makefile struct {
	rules map[string]*rule
	// variables holds bytes, so that += takes time only for what it adds.
	variables             map[string][]byte
	overridden, expanding map[string]bool
	defaultGoal           string
	shellCalls            []string
	budget                int
	include               func(name string) (string, bool)
}

func (m *makefile) task(target string, dryRun bool) *action.Task {
	rule := m.rules[target]
	if rule == nil {
		return nil
	}
	delete(m.rules, target)
	task := &action.Task{Name: target}
	for _, need := range rule.needs {
		if needed := m.task(need, dryRun); needed != nil {
			task.Needs = append(task.Needs, needed)
		}
	}
	m.variables["@"] = []byte(target)
	for _, line := range rule.lines {
		// A dry run still runs the lines that are marked with +.
		if (!dryRun || strings.HasPrefix(strings.TrimLeft(line, "@- "), "+")) && m.spend(len(line)) {
			task.Commands = append(task.Commands, strings.TrimLeft(m.expand(line, 0), "@-+ \t"))
		}
	}
	return task
}

func isConditional(directive string) bool {
	return slices.Contains([]string{"ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"}, directive)
}

// parse takes both sides of every conditional, since either may run.
func (m *makefile) parse(text string, depth int) {
	var current []*rule
	defining := ""
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		directive, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case defining != "" && directive == "endef":
			defining = ""
		case defining != "":
			m.variables[defining] = append(m.variables[defining], strings.TrimLeft(line, "\t@")+"\n"...)
		case strings.HasPrefix(line, "\t") && len(current) > 0:
			if !m.spend(len(current)) {
				return
			}
			for _, rule := range current {
				rule.lines = append(rule.lines, line[1:])
			}
		case directive == "define":
			defining = strings.Trim(rest, " :=")
		case directive == "include" || directive == "-include" || directive == "sinclude":
			for name := range strings.FieldsSeq(m.expand(rest, 0)) {
				if included, ok := m.include(name); ok && depth < maxDepth && m.spend(len(included)) {
					m.parse(included, depth+1)
				}
			}
		case directive != "" && directive[0] != '#' && !isConditional(directive):
			current = m.statement(line)
		}
	}
}

func (m *makefile) spend(size int) bool {
	m.budget -= size + 1
	return m.budget > 0
}

// statement reads an assignment or a rule, and returns the rules that the next recipe lines belong to.
func (m *makefile) statement(line string) (rules []*rule) {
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
		if !m.spend(len(needs)) {
			break
		}
		if m.rules[target] == nil {
			m.rules[target] = &rule{}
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
		m.shellCalls, value = append(m.shellCalls, m.expand(value, 0)), shellparse.Anything
	case strings.HasSuffix(left, "+"):
		m.variables[name] = append(append(old, ' '), value...)
		return
	case strings.HasSuffix(left, "?") && defined:
		return
	}
	if m.variables[name] = []byte(value); name == ".DEFAULT_GOAL" {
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
		if !m.spend(len(before)) || depth > maxDepth {
			return out.String() + shellparse.Anything
		}
		name := rest[:1]
		text = rest[1:]
		if name == "(" || name == "{" {
			end := indexOutsideReferences(text, ")}")
			if end < 0 {
				return out.String() + shellparse.Anything
			}
			name, text = m.expand(text[:end], depth+1), text[end+1:]
		}
		if command, ok := strings.CutPrefix(name, "shell "); ok {
			m.shellCalls = append(m.shellCalls, command)
		}
		if called, ok := strings.CutPrefix(name, "call "); ok {
			name, _, _ = strings.Cut(called, ",")
		}
		if value, ok := m.variables[name]; ok && !m.expanding[name] && m.spend(len(value)) {
			m.expanding[name] = true
			out.WriteString(m.expand(string(value), depth+1))
			delete(m.expanding, name)
		} else if name == "$" {
			out.WriteString("$")
		} else {
			out.WriteString(shellparse.Anything)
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
