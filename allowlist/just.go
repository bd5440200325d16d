package allowlist

import (
	"maps"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A justfile is as much of one as can be read without evaluating its expressions.
type justfile struct {
	dir        string
	recipes    map[string]*recipe
	parameters map[string][]string
	variables  map[string]string
	first      string
}

func (in *invocation) readJust() bool {
	in.projectCode("just", word{})
	in.touch(effect.Read, part(word{}, "."), false)
	if in.surely("--list", "--summary", "--show", "--dump", "--dry-run", "--variables") || in.hasProgram {
		return true
	}
	j := in.findJustfile()
	operands := in.operands
	for len(operands) > 0 && isAssignment(operands[0]) {
		name, value, _ := strings.Cut(operands[0].Text, "=")
		j.variables[name], operands = value, operands[1:]
	}
	if len(operands) == 0 {
		operands = []word{part(word{}, j.first)}
	}
	for len(operands) > 0 {
		name := operands[0]
		count := min(len(j.parameters[name.Text]), len(operands)-1)
		if slices.ContainsFunc(j.parameters[name.Text], func(p string) bool { return p[0] == '*' || p[0] == '+' }) {
			count = len(operands) - 1
		}
		if opaque(name) {
			in.unknownWord(name, "has a recipe that is unknown until run time")
		} else if j.recipes[name.Text] == nil {
			in.unreadTask(name)
		}
		f := in.elsewhere(name)
		f.dir = j.dir
		in.readTask(name, func() { in.justRecipe(j, f, name.Text, operands[1:1+count]) })
		operands = operands[1+count:]
	}
	return true
}

func (in *invocation) findJustfile() *justfile {
	j := &justfile{dir: in.dir, recipes: map[string]*recipe{}, parameters: map[string][]string{}, variables: map[string]string{}}
	if named := in.values("--justfile"); len(named) > 0 {
		text, _ := in.readNamed(named[0])
		in.parseJustfile(j, text)
		return j
	}
	for _, dir := range in.foldersAbove() {
		for _, name := range [...]string{"justfile", "Justfile", ".justfile", "JUSTFILE"} {
			if text, ok := in.readFile(dir + "/" + name); ok {
				j.dir = dir
				in.parseJustfile(j, text)
				return j
			}
		}
	}
	return j
}

func (in *invocation) parseJustfile(j *justfile, text string) {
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
			name, _, _ := stringLiteral(strings.TrimLeft(line[len("import"):], "? "))
			if imported, ok := in.readFile(j.dir + "/" + name); ok && in.firstOpening("import "+name+in.command.Text) {
				in.parseJustfile(j, imported)
			}
		case assigns && len(words) == 2 && words[0] == "alias":
			j.recipes[words[1]] = &recipe{needs: strings.Fields(right)}
		case assigns && len(words) > 0 && len(left) == len(head):
			j.variables[words[len(words)-1]] = justLiteral(right)
		case isRecipe && len(words) > 0:
			name := strings.TrimPrefix(words[0], "@")
			if current = j.recipes[name]; current == nil {
				current = &recipe{}
			}
			current.needs = append(current.needs, strings.FieldsFunc(needs, func(r rune) bool { return strings.ContainsRune(" \t()&", r) })...)
			j.recipes[name], j.parameters[name] = current, words[1:]
			if j.first == "" {
				j.first = name
			}
		}
	}
}

// justLiteral returns the value of an expression that is one plain string.
func justLiteral(expression string) string {
	expression = strings.TrimSpace(expression)
	value, rest, ok := stringLiteral(expression)
	if rest = strings.TrimSpace(rest); !ok || expression[0] == '`' || rest != "" && rest[0] != '#' {
		return anything
	}
	return value
}

func (in *invocation) justRecipe(j *justfile, f frame, name string, args []word) {
	r := j.recipes[name]
	if r == nil || !in.firstOpening(j.dir+"\x00just\x00"+name+"\x00"+in.render(args)) {
		return
	}
	f = f.step(name)
	for _, need := range r.needs {
		in.justRecipe(j, f, need, nil)
	}
	values := maps.Clone(j.variables)
	for i, parameter := range j.parameters[name] {
		parameter, fallback, _ := strings.Cut(parameter, "=")
		value := justLiteral(fallback)
		if i < len(args) && strings.ContainsAny(parameter, "*+") {
			value = joinWords(args[i:]).Text
		} else if i < len(args) {
			value = args[i].Text
		}
		values[strings.TrimLeft(parameter, "*+$")] = value
	}
	lines := r.lines
	if len(lines) > 0 && strings.HasPrefix(lines[0], "#!") {
		if !isShellScript(lines[0]) {
			return
		}
		lines = []string{strings.Join(lines, "\n")}
	}
	for _, line := range lines {
		in.projectScript(f, strings.TrimLeft(interpolate(line, values), "@-"), nil)
	}
}

// interpolate fills in each {{name}}. Any other expression is unknown.
func interpolate(line string, values map[string]string) string {
	var out strings.Builder
	for out.Len() < maxFileSize {
		before, rest, found := strings.Cut(line, "{{")
		if out.WriteString(before); !found {
			break
		}
		name, after, _ := strings.Cut(rest, "}}")
		value, ok := values[strings.TrimSpace(name)]
		if !ok {
			value = anything
		}
		out.WriteString(value)
		line = after
	}
	return out.String()
}
