// Package justfile reads as much of a justfile as can be read without evaluating its expressions.
package justfile

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/internal/lang/shebang"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// maxExpansion bounds the bytes of all commands, with their values filled in.
const maxExpansion = 32 << 20

// A Call is what just is given.
type Call struct {
	Text string
	// Assignments holds the NAME=value arguments, and Args the recipes with their arguments.
	Assignments, Args []string
	// Import returns the text of an imported file.
	Import func(name string) (string, bool)
}

// A Goal is a recipe that the call names, or the default one.
type Goal struct {
	Name string
	// Arg is the index of the name in the call's Args.
	Arg int
	// Task is nil where there is no such recipe.
	Task *action.Task
}

// Read returns what a call would run. With an error, the goals hold only a part of that.
func Read(call Call) (goals []Goal, err error) {
	j := &justfile{
		recipes: map[string]*recipe{}, variables: map[string]string{}, imported: map[string]bool{},
		readImport: call.Import, budget: maxExpansion,
	}
	j.parse(call.Text)
	for _, assignment := range call.Assignments {
		name, value, _ := strings.Cut(assignment, "=")
		j.variables[name] = value
	}
	args := call.Args
	if len(args) == 0 {
		args = []string{j.first}
	}
	for i := 0; i < len(args); i++ {
		goal := Goal{Name: args[i], Arg: i}
		if r := j.recipes[goal.Name]; r != nil {
			own := args[i+1:]
			if !slices.ContainsFunc(r.parameters, func(p string) bool { return p[0] == '*' || p[0] == '+' }) {
				own = own[:min(len(r.parameters), len(own))]
			}
			goal.Task = j.task(goal.Name, own)
			i += len(own)
		}
		goals = append(goals, goal)
	}
	if j.budget <= 0 {
		err = fmt.Errorf("the justfile expands to more than the cap of %d MiB", maxExpansion>>20)
	}
	return goals, err
}

type recipe struct {
	parameters, needs, lines []string
	// planned is set once the recipe is in the plan with no arguments.
	planned bool
}

type justfile struct {
	recipes    map[string]*recipe
	variables  map[string]string
	first      string
	imported   map[string]bool
	readImport func(name string) (string, bool)
	budget     int
}

func (j *justfile) parse(text string) {
	var current *recipe
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		left, right, assigns := strings.Cut(line, ":=")
		head, needs, isRecipe := strings.Cut(line, ":")
		words := strings.Fields(head)
		switch {
		case strings.TrimSpace(line) == "" || line[0] == '#' || line[0] == '[':
		case line[0] == ' ' || line[0] == '\t':
			if current != nil {
				current.lines = append(current.lines, strings.TrimSpace(line))
			}
		case strings.HasPrefix(line, "import"):
			name, _, _ := literal.String(strings.TrimLeft(line[len("import"):], "? "))
			if name = path.Clean(name); !j.imported[name] {
				j.imported[name] = true
				imported, _ := j.readImport(name)
				j.parse(imported)
			}
		case assigns && len(words) == 2 && words[0] == "alias":
			j.recipes[words[1]] = &recipe{needs: strings.Fields(right)}
		case assigns && len(words) > 0 && len(left) == len(head):
			j.variables[words[len(words)-1]] = plainString(right)
		case isRecipe && len(words) > 0:
			name := strings.TrimPrefix(words[0], "@")
			if current = j.recipes[name]; current == nil {
				current = &recipe{}
			}
			separates := func(r rune) bool { return strings.ContainsRune(" \t()&", r) }
			current.needs = append(current.needs, strings.FieldsFunc(needs, separates)...)
			j.recipes[name], current.parameters = current, words[1:]
			if j.first == "" {
				j.first = name
			}
		}
	}
}

// plainString returns the value of an expression that is one plain string.
func plainString(expression string) string {
	expression = strings.TrimSpace(expression)
	value, rest, ok := literal.String(expression)
	if rest = strings.TrimSpace(rest); !ok || expression[0] == '`' || rest != "" && rest[0] != '#' {
		return shellparse.Anything
	}
	return value
}

func (j *justfile) task(name string, args []string) *action.Task {
	r, task := j.recipes[name], &action.Task{Name: name}
	r.planned = r.planned || len(args) == 0
	for _, need := range r.needs {
		if needed := j.recipes[need]; needed != nil && !needed.planned {
			task.Needs = append(task.Needs, j.task(need, nil))
		}
	}
	values := map[string]string{}
	for i, parameter := range r.parameters {
		parameter, fallback, _ := strings.Cut(parameter, "=")
		value := plainString(fallback)
		if i < len(args) && strings.ContainsAny(parameter, "*+") {
			value = strings.Join(args[i:], " ")
		} else if i < len(args) {
			value = args[i]
		}
		values[strings.TrimLeft(parameter, "*+$")] = value
	}
	lines := r.lines
	if len(lines) > 0 && strings.HasPrefix(lines[0], "#!") {
		if !shebang.IsShell(lines[0]) {
			return task
		}
		lines = []string{strings.Join(lines, "\n")}
	}
	for i := 0; i < len(lines) && j.budget > 0; i++ {
		task.Commands = append(task.Commands, strings.TrimLeft(j.interpolate(lines[i], values), "@-"))
	}
	return task
}

// interpolate fills in each {{name}}. Any other expression is unknown.
func (j *justfile) interpolate(line string, parameters map[string]string) string {
	var out strings.Builder
	for out.Len() < j.budget {
		before, rest, found := strings.Cut(line, "{{")
		if out.WriteString(before); !found {
			break
		}
		name, after, _ := strings.Cut(rest, "}}")
		value, ok := parameters[strings.TrimSpace(name)]
		if !ok {
			if value, ok = j.variables[strings.TrimSpace(name)]; !ok {
				value = shellparse.Anything
			}
		}
		out.WriteString(value)
		line = after
	}
	j.budget -= out.Len() + 1
	return out.String()
}
