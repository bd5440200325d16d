package find

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A File is one that find comes to.
type File struct {
	// Path starts with the root as it was written.
	Path string
	Type fs.FileMode
	// Broken is set for a link that leads nowhere, and HasContent for what is known not to be empty.
	Broken, HasContent bool
}

// An outcome holds the results that a test may have.
type outcome struct{ passes, fails bool }

var either = outcome{true, true}

func surely(passes bool) outcome { return outcome{passes, !passes} }

// Selector returns a function that reports whether find may act on a file. It takes a test
// that it can't work out, such as -mtime, to go either way.
func (s Search) Selector() func(File) bool {
	tests := make([]func(File) outcome, len(s.Primaries))
	extended := s.extended
	for i, p := range s.Primaries {
		if p.Name.Kind != shellparse.Known || p.Name.Text == "-follow" || s.follows {
			return func(File) bool { return true }
		}
		if p.Name.Text == "-regextype" && len(p.Values) == 1 {
			extended = strings.Contains(p.Values[0].Text, "extended") || strings.Contains(p.Values[0].Text, "egrep")
		}
		tests[i] = compile(p, extended)
	}
	acts := slices.ContainsFunc(s.Primaries, func(p Primary) bool { return IsAction(p.Name) })
	return func(file File) bool {
		e := evaluation{primaries: s.Primaries, tests: tests, file: file}
		result := e.alternatives(true)
		return e.acted || !acts && result.passes || e.at < len(e.primaries)
	}
}

type evaluation struct {
	primaries []Primary
	tests     []func(File) outcome
	file      File
	at        int
	acted     bool
}

func (e *evaluation) next(names ...string) bool {
	return e.at < len(e.primaries) && slices.Contains(names, e.primaries[e.at].Name.Text)
}

func (e *evaluation) alternatives(reached bool) outcome {
	result := e.chain(reached)
	for e.next("-o", "-or") {
		e.at++
		other := e.chain(reached && result.fails)
		result = outcome{result.passes || result.fails && other.passes, result.fails && other.fails}
	}
	return result
}

func (e *evaluation) chain(reached bool) outcome {
	result := surely(true)
	for e.at < len(e.primaries) && !e.next("-o", "-or", ")", ",") {
		other := e.primary(reached && result.passes)
		result = outcome{result.passes && other.passes, result.fails || result.passes && other.fails}
	}
	return result
}

func (e *evaluation) primary(reached bool) outcome {
	if e.at == len(e.primaries) {
		return either
	}
	name, test := e.primaries[e.at].Name, e.tests[e.at]
	e.at++
	switch name.Text {
	case "!", "-not":
		result := e.primary(reached)
		return outcome{result.fails, result.passes}
	case "(":
		result := e.alternatives(reached)
		if e.next(")") {
			e.at++
		}
		return result
	}
	e.acted = e.acted || reached && IsAction(name)
	return test(e.file)
}

func compile(p Primary, extended bool) func(File) outcome {
	unknown := func(File) outcome { return either }
	switch name := p.Name.Text; {
	case slices.Contains([]string{"-a", "-and", "-prune", "-true"}, name):
		return func(File) outcome { return surely(true) }
	case name == "-empty":
		return func(f File) outcome { return outcome{!f.HasContent, true} }
	case name == "-lname" || name == "-ilname":
		return func(f File) outcome { return outcome{f.Type == fs.ModeSymlink, true} }
	case len(p.Values) != 1 || p.Values[0].Kind != shellparse.Known:
		return unknown
	}
	name, value, prefix := p.Name.Text, p.Values[0].Text, "(?s)"
	if rest, folds := strings.CutPrefix(name, "-i"); folds {
		name, prefix = "-"+rest, "(?is)"
	}
	var expr string
	switch name {
	case "-type":
		return func(f File) outcome { return surely(strings.Contains(value, typeLetter(f.Type))) }
	case "-xtype":
		return func(f File) outcome {
			if f.Type == fs.ModeSymlink && !f.Broken {
				return outcome{value != "l", true}
			}
			return surely(strings.Contains(value, typeLetter(f.Type)))
		}
	case "-name", "-path", "-wholename":
		expr = fromGlob(value)
	case "-regex":
		expr = fromRegex(value, extended)
	}
	compiled, err := regexp.Compile(prefix + "^(?:" + expr + ")$")
	switch {
	case expr == "" || err != nil:
		return unknown
	case name == "-name":
		return func(f File) outcome { return surely(compiled.MatchString(path.Base(f.Path))) }
	}
	return func(f File) outcome { return surely(compiled.MatchString(f.Path)) }
}

func typeLetter(mode fs.FileMode) string {
	switch mode {
	case 0:
		return "f"
	case fs.ModeDir:
		return "d"
	case fs.ModeSymlink:
		return "l"
	case fs.ModeSocket:
		return "s"
	case fs.ModeNamedPipe:
		return "p"
	}
	return ""
}

// fromGlob returns "" for a pattern that it can't translate.
func fromGlob(pattern string) string {
	if strings.ContainsAny(pattern, `[\`) {
		return ""
	}
	return strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
}

// fromRegex returns "" for an expression that find's dialects could read in another way.
func fromRegex(expr string, extended bool) string {
	if strings.Contains(strings.NewReplacer(`\.`, "", `\(`, "", `\)`, "", `\|`, "").Replace(expr), `\`) ||
		strings.Contains(expr, "{") || strings.Contains(expr, "(?") {
		return ""
	}
	if extended {
		return expr
	}
	return strings.NewReplacer(`\(`, "(", `\)`, ")", `\|`, "|", "(", `\(`, ")", `\)`, "|", `\|`).Replace(expr)
}
