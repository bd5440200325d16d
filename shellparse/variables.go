package shellparse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

// lookup returns a variable's words: none if it is unset.
func (e *expander) lookup(name string) []Word {
	switch name {
	case "RANDOM", "SRANDOM", "SECONDS", "LINENO", "BASHPID", "PPID", "UID", "EUID", "EPOCHSECONDS", "OPTIND", "SHLVL":
		return []Word{{Text: Token}}
	case "PIPESTATUS":
		return []Word{{Text: Token, Splits: true}}
	case "_", "BASH_REMATCH", "BASH_COMMAND", "FUNCNAME", "DIRSTACK", "EPOCHREALTIME", "BASH_SUBSHELL", "HISTCMD", "GROUPS":
		return []Word{unknownWords()}
	}
	if v, ok := e.variables[name]; ok {
		return v.words
	}
	switch name {
	case "PWD":
		return []Word{e.pwd()}
	case "BASH_SOURCE":
		return e.args[:1]
	case "OLDPWD":
	default:
		if value, ok := e.inherited(name); ok {
			return []Word{NewWord(value)}
		}
	}
	return []Word{unknown()}
}

func (e *expander) inherited(name string) (string, bool) {
	if e.shell.Inherited == nil {
		return "", false
	}
	return e.shell.Inherited(name)
}

func (e *expander) pwd() Word {
	if e.dir == "" {
		return unknown()
	}
	return NewWord(e.dir)
}

func (e *expander) scalar(name string) Word { return element(e.lookup(name), 0) }

// element returns one word of an array, or the empty one past its end.
func element(words []Word, index int) Word {
	for i, word := range words {
		switch {
		case word.Splits:
			return Word{Text: splitItem(join(words[i:])).holes(), From: word.From}
		case i == index:
			return word
		case word.Kind == Pattern:
			return unknown()
		}
	}
	return NewWord("")
}

// holes is the least that covers any one word of w.
func (w Word) holes() string {
	if w.isToken() {
		return Token
	}
	return Anything
}

func (e *expander) edit(name string, change func(*variable)) {
	v, ok := e.variables[name]
	if !ok {
		_, v.exported = e.inherited(name)
		v.exported = v.exported || name == "PATH"
		v.words = e.lookup(name)
		if len(e.variables) >= maxVariables {
			e.fail("it sets more than the cap of %d variables", maxVariables)
			return
		}
	}
	change(&v)
	e.state = e.with(name, v)
}

func (e *expander) set(name string, value Word, span effect.Span) {
	words := []Word{value}
	if old := e.variables[name].words; len(old) > 1 && !slices.ContainsFunc(old, mayBeMany) {
		words = append(words, old[1:]...)
	} else if len(old) > 1 || len(old) == 1 && old[0].Splits {
		words = append(words, unknownWords())
	}
	e.setArray(name, words, span)
}

func (e *expander) setArray(name string, words []Word, span effect.Span) {
	switch name {
	case "BASH_CMDS", "BASH_ALIASES", "BASH_ARGV0", "EXECIGNORE", "POSIXLY_CORRECT", "BASH_COMPAT", "DIRSTACK":
		e.hazard(Opaque, span)
	case "PS4":
		for _, word := range words {
			e.rescan(strings.ReplaceAll(word.value(), `\`, Anything), span)
		}
	case "GLOBIGNORE":
		e.setOption("dotglob", true)
	}
	old := e.variables[name]
	if old.integer || name == "RANDOM" || name == "SRANDOM" || name == "OPTIND" || name == "HISTCMD" {
		for _, word := range words {
			word.Span = span
			e.evaluated(word, 0)
		}
		words = []Word{{Text: Token}}
	}
	if old.converts {
		words = []Word{unknownWords()}
	}
	e.edit(name, func(v *variable) {
		v.words = words
		v.exported = v.exported || e.options&exportAll != 0
	})
}

// setNamed assigns to a variable whose name is itself a word, perhaps with a subscript.
func (e *expander) setNamed(name, value Word) {
	base, subscripted := e.checkName(name)
	switch {
	case base == "":
	case subscripted || value.Splits:
		value.Text, value.Kind, value.Splits = Anything, Unknown, true
		e.setArray(base, []Word{value}, name.Span)
	default:
		e.set(base, value, name.Span)
	}
}

// checkName follows the subscript of a variable's name, which bash evaluates.
func (e *expander) checkName(name Word) (base string, subscripted bool) {
	text := name.value()
	if name.Kind == Pattern {
		text = strings.ReplaceAll(name.Text, `\`, "")
	}
	base, subscript, subscripted := strings.Cut(text, "[")
	if hasHole(base) || strings.ContainsAny(base, "*?") {
		e.hazard(Opaque, name.Span)
		return "", false
	}
	if subscripted {
		index := NewWord(subscript)
		index.Span = name.Span
		e.evaluated(index, 0)
	}
	return base, subscripted
}

// assigned expands the right-hand side of a plain assignment.
func (e *expander) assigned(assign *syntax.Assign) Word {
	b := builder{}
	if assign.Append {
		b.addWord(e.scalar(assign.Name.Value))
	}
	if assign.Value != nil {
		e.parts(&b, assign.Value.Parts, assignment)
	}
	value := b.word()
	value.Span = e.span(assign)
	return value
}

func (e *expander) assign(assign *syntax.Assign) {
	e.setArrayOrScalar(assign, e.assignedWords(assign))
}

func (e *expander) setArrayOrScalar(assign *syntax.Assign, words []Word) {
	if assign.Array == nil && assign.Index == nil {
		e.set(assign.Name.Value, words[0], e.span(assign))
	} else {
		e.setArray(assign.Name.Value, words, e.span(assign))
	}
}

func (e *expander) assignedWords(assign *syntax.Assign) []Word {
	if assign.Array == nil {
		value := e.assigned(assign)
		if assign.Index == nil {
			return []Word{value}
		}
		e.arithmetic(assign.Index)
		return []Word{{Text: Anything, Splits: true, From: value.From}}
	}
	words := []Word{}
	if assign.Append {
		words = slices.Clone(e.lookup(assign.Name.Value))
	}
	for _, elem := range assign.Array.Elems {
		if elem.Value != nil {
			words = append(words, e.fields([]*syntax.Word{elem.Value})...)
		}
		if elem.Index != nil {
			e.arithmetic(elem.Index)
			words = []Word{{Text: Anything, Splits: true, From: join(words).From}}
		}
	}
	return words
}

func (e *expander) makeLocal(name string, depth int) {
	old, existed := e.variables[name]
	if old.frame == depth {
		return
	}
	e.edit(name, func(v *variable) {
		v.frame, v.shadowed, v.words = depth, nil, nil
		if existed {
			v.shadowed = &old
		}
	})
}

func (e *expander) unset(args []Word) {
	options, names := splitOptions(args, "")
	for _, name := range names {
		base, subscripted := e.checkName(name)
		if definitions := e.functions[base]; len(definitions) > 0 && !options.has('v') {
			e.state = e.withFunction(base, mergeFunctions(definitions, nil))
		}
		if base == "" || options.has('f') {
			continue
		}
		e.edit(base, func(v *variable) {
			v.words = nil
			// Unsetting a local variable from a deeper call uncovers the one that it hid.
			if subscripted || v.converts || v.frame > 0 {
				v.words = []Word{unknownWords()}
			}
		})
	}
}

// readInto follows the builtins that store what they read or print in variables.
func (e *expander) readInto(call *Call) {
	value := unknown()
	if call.Stdin != nil {
		value.From = call.Stdin.From
	}
	var names []Word
	switch args := call.Args[1:]; call.Args[0].Text {
	case "read":
		options, rest := splitOptions(args, "adinNptu")
		if names = rest; options.has('a') {
			names, value.Splits = []Word{options.letters['a']}, true
		} else if len(names) == 0 {
			names = []Word{NewWord("REPLY")}
		}
		// Each line of a list of ids is an id.
		if len(names) == 1 && !value.Splits && !options.unknown && !options.has('u') && !options.has('d') && !options.has('N') &&
			call.Stdin != nil && call.Stdin.Text == Token+"\n" {
			value = NewWord(Token)
			value.From = call.Stdin.From
		}
	case "getopts":
		names = append([]Word{NewWord("OPTARG")}, args[min(1, len(args)):min(2, len(args))]...)
	case "printf", "wait":
		options, _ := splitOptions(args, "vp")
		if options.unknown && len(args) > 1 || options.unknown && args[0].Splits && call.Args[0].Text == "printf" {
			e.hazard(Evaluates, call.Span)
		}
		for _, letter := range []byte("vp") {
			if options.has(letter) {
				names, value.From = append(names, options.letters[letter]), join(args).From
			}
		}
	default:
		options, rest := splitOptions(args, "dnOsuCc")
		if options.has('C') {
			e.hazard(Opaque, call.Span)
		}
		if names, value.Splits = rest, true; len(names) == 0 {
			names = []Word{NewWord("MAPFILE")}
		}
	}
	for _, name := range names {
		e.setNamed(name, value)
	}
}
