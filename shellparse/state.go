package shellparse

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past this many paths through a text, their states are merged into one.
const maxStates = 8

// A state is what the shell holds on one path through the text. It is never
// changed once made, so paths share it freely.
type state struct {
	dir       string
	dirStack  []string
	variables map[string]variable
	functions map[string][]*function
	args      []Word
	options   options
}

type options uint8

const (
	exitOnError options = 1 << iota
	exportAll
	oddGlobs // dotglob, noglob and their kin: a pattern may match anything
	oddCd    // links are resolved, or names are looked up as variables
)

// A variable is an array; a plain one has one word, and an unset one has none.
type variable struct {
	words    []Word
	exported bool
	// converts is set by attributes such as readonly and lower-case, under which
	// an assignment doesn't store what it says.
	converts bool
	integer  bool
	// A local variable belongs to the function call at depth frame, and hides shadowed.
	frame    int
	shadowed *variable
}

// A function is one definition of a name. A nil one means "or not defined".
type function struct {
	body    *syntax.Stmt
	scope   scope
	defined *state
	called  bool
}

func (s *state) change(edit func(*state)) *state {
	next := *s
	edit(&next)
	return &next
}

func (s *state) with(name string, v variable) *state {
	return s.change(func(next *state) {
		next.variables = make(map[string]variable, len(s.variables)+1)
		maps.Copy(next.variables, s.variables)
		next.variables[name] = v
	})
}

func (s *state) withFunction(name string, definitions []*function) *state {
	return s.change(func(next *state) {
		next.functions = make(map[string][]*function, len(s.functions)+1)
		maps.Copy(next.functions, s.functions)
		next.functions[name] = definitions
	})
}

// leaving drops the variables that are local to the function call at depth frame.
func (s *state) leaving(frame int, args []Word) *state {
	return s.change(func(next *state) {
		next.args = args
		next.variables = maps.Clone(s.variables)
		for name, v := range s.variables {
			switch {
			case v.frame != frame:
			case v.shadowed == nil:
				delete(next.variables, name)
			default:
				next.variables[name] = *v.shadowed
			}
		}
	})
}

func (s *state) exported() []Variable {
	var env []Variable
	for name, v := range s.variables {
		if !v.exported {
			continue
		}
		value := NewWord("")
		if len(v.words) > 0 {
			value = v.words[0]
		}
		env = append(env, Variable{name, value})
	}
	slices.SortFunc(env, func(a, b Variable) int { return strings.Compare(a.Name, b.Name) })
	return env
}

func (s *state) equal(other *state) bool {
	return s == other || s.dir == other.dir && s.options == other.options &&
		slices.Equal(s.dirStack, other.dirStack) &&
		slices.EqualFunc(s.args, other.args, Word.same) &&
		maps.EqualFunc(s.variables, other.variables, variable.equal) &&
		maps.EqualFunc(s.functions, other.functions, slices.Equal)
}

func (v variable) equal(other variable) bool {
	return v.exported == other.exported && v.converts == other.converts && v.integer == other.integer &&
		v.frame == other.frame && slices.EqualFunc(v.words, other.words, Word.same)
}

// merge returns a state that covers both: where they differ, it is unknown.
func (s *state) merge(other *state) *state {
	return s.change(func(next *state) {
		if s.dir != other.dir {
			next.dir = ""
		}
		if !slices.Equal(s.dirStack, other.dirStack) {
			next.dirStack = nil
		}
		if !slices.EqualFunc(s.args, other.args, Word.same) {
			next.args = []Word{s.args[0], unknownWords()}
		}
		next.options = (s.options|other.options)&^exitOnError | s.options&other.options
		next.variables = map[string]variable{}
		next.functions = map[string][]*function{}
		for _, side := range [...]*state{s, other} {
			for name := range side.variables {
				next.variables[name] = s.variables[name].merge(other.variables[name])
			}
			for name := range side.functions {
				next.functions[name] = mergeFunctions(s.functions[name], other.functions[name])
			}
		}
	})
}

func (v variable) merge(other variable) variable {
	if v.frame != other.frame {
		v.frame, v.shadowed, v.converts = 0, nil, true
		v.words = []Word{unknownWords()}
	}
	v.exported = v.exported || other.exported
	v.converts = v.converts || other.converts
	v.integer = v.integer || other.integer
	if v.words != nil && slices.EqualFunc(v.words, other.words, Word.same) {
		return v
	}
	merged := unknownWords()
	if len(v.words) == 1 && len(other.words) == 1 && v.words[0].isToken() && other.words[0].isToken() {
		merged = Word{Text: Token}
	}
	for _, word := range slices.Concat(v.words, other.words) {
		if len(merged.From) == 0 {
			merged.From = word.From
		}
	}
	v.words = []Word{merged}
	return v
}

func mergeFunctions(a, b []*function) []*function {
	var merged []*function
	for _, side := range [...][]*function{a, b} {
		if len(side) == 0 {
			side = []*function{nil}
		}
		for _, f := range side {
			if !slices.Contains(merged, f) {
				merged = append(merged, f)
			}
		}
	}
	return merged
}

// states holds the state of every path that reaches a point in the text.
type states []*state

func (set states) union(more states) states {
	if len(set) == 0 {
		return more
	}
	set = set[:len(set):len(set)]
	for _, s := range more {
		if !slices.ContainsFunc(set, s.equal) {
			set = append(set, s)
		}
	}
	if len(set) > maxStates {
		return states{set.merged()}
	}
	return set
}

func (set states) merged() *state {
	merged := set[0]
	for _, s := range set[1:] {
		merged = merged.merge(s)
	}
	return merged
}

func (set states) each(edit func(*state) *state) states {
	var edited states
	for _, s := range set {
		edited = edited.union(states{edit(s)})
	}
	return edited
}

// An outcome holds the states after a command, by its exit status.
type outcome struct{ ok, failed states }

func either(set states) outcome { return outcome{set, set} }

func (o outcome) all() states { return o.ok.union(o.failed) }

func (o outcome) union(other outcome) outcome {
	return outcome{o.ok.union(other.ok), o.failed.union(other.failed)}
}
