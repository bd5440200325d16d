package shellparse

import "strings"

// setOptions follows the set builtin.
func (e *expander) setOptions(args []Word) {
	for len(args) > 0 {
		arg := args[0]
		if arg.Kind != Known && !strings.ContainsAny(arg.Text[:1], "-+"+Anything) || arg.Kind == Known && !strings.HasPrefix(arg.Text, "-") && !strings.HasPrefix(arg.Text, "+") {
			break
		}
		if arg.Kind != Known {
			e.hazard(Evaluates, arg.Span)
			e.setOption("noglob", true)
			args = []Word{unknownWords()}
			break
		}
		args = args[1:]
		if arg.Text == "--" || arg.Text == "-" && len(args) > 0 {
			e.setParameters(args)
			return
		}
		for _, letter := range arg.Text[1:] {
			name := setOptionName(letter)
			if letter == 'o' && len(args) > 0 {
				name, args = args[0].value(), args[1:]
			}
			if !e.setOption(name, arg.Text[0] == '-') {
				e.hazard(Opaque, arg.Span)
			}
		}
	}
	if len(args) > 0 {
		e.setParameters(args)
	}
}

func setOptionName(letter rune) string {
	switch letter {
	case 'e':
		return "errexit"
	case 'a':
		return "allexport"
	case 'f':
		return "noglob"
	case 'P':
		return "physical"
	case 'k':
		return "keyword"
	case 'B':
		return "braceexpand"
	case 'H':
		return "histexpand"
	}
	return ""
}

func (e *expander) setParameters(args []Word) {
	e.state = e.change(func(next *state) { next.args = append(next.args[:1:1], args...) })
}

// shellOptions follows the shopt builtin.
func (e *expander) shellOptions(args []Word) {
	options, names := splitOptions(args, "")
	for _, name := range names {
		if (options.has('s') || options.has('u') || options.unknown) && !e.setOption(name.value(), !options.has('u')) {
			e.hazard(Opaque, name.Span)
		}
	}
}

// setOption reports false for an option that changes how later text is read.
func (e *expander) setOption(name string, on bool) bool {
	var set, unset options
	switch name {
	case "errexit":
		set, unset = exitOnError, exitOnError
	case "allexport":
		set, unset = exportAll, exportAll
	case "noglob", "dotglob", "nocaseglob", "globstar", "nullglob", "nocasematch":
		set = oddGlobs
	case "physical":
		set = oddCd
	case "braceexpand", "interactive_comments", "interactive-comments":
		return on
	case "keyword", "histexpand", "lastpipe", "cdable_vars", "localvar_inherit", "localvar_unset", "posix":
		return !on
	}
	e.state = e.change(func(next *state) {
		if on {
			next.options |= set
		} else {
			next.options &^= unset
		}
	})
	return !hasHole(name)
}
