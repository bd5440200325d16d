// Package find reads the arguments of find: where it looks, what it selects, and what it does with that.
package find

import (
	"slices"
	"strings"
	"unicode"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A Word is one argument.
type Word = shellparse.Word

// A Search is what is known of a call of find.
type Search struct {
	Roots []Word
	// Names holds -name patterns, one of which each file matches. If empty, any file may be selected.
	Names     []string
	Primaries []Primary
	// Filtered is set where some test narrows the selection down.
	Filtered bool
	// OnlyEmptyFolders is set where nothing else is selected.
	OnlyEmptyFolders bool
	// PrintsOnlyNames is set where the output is sure to be the selected files and no more.
	PrintsOnlyNames bool

	follows, extended bool
}

// A Primary is a test, action or operator, with its values.
type Primary struct {
	Name Word
	// Values holds the command where Runs is set.
	Values []Word
	Runs   bool
}

// Read reads find's arguments. valueCount says how many values a primary takes, if it knows.
func Read(args []Word, valueCount func(primary string) (int, bool)) (s Search) {
	options := []string{"-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x", "-O1", "-O2", "-O3", "--"}
	for len(args) > 0 && slices.Contains(options, args[0].Text) {
		s.follows, s.extended = s.follows || args[0].Text == "-L", s.extended || args[0].Text == "-E"
		args = args[1:]
	}
	for len(args) > 0 && !strings.HasPrefix(args[0].Text, "-") && args[0].Text != "(" && args[0].Text != "!" {
		s.Roots, args = append(s.Roots, args[0]), args[1:]
	}
	if len(s.Roots) == 0 {
		s.Roots = []Word{shellparse.NewWord(".")}
	}
	s.describe(args)
	for len(args) > 0 {
		p, rest := Primary{Name: args[0]}, args[1:]
		count, listed := valueCount(p.Name.Text)
		if p.Runs = slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, p.Name.Text); p.Runs {
			count = commandLength(rest)
		} else if !listed && strings.HasPrefix(p.Name.Text, "-newer") {
			count = 1
		}
		count = min(count, len(rest))
		if p.Values, args = rest[:count], rest[count:]; p.Runs && len(args) > 0 {
			args = args[1:]
		}
		s.Primaries = append(s.Primaries, p)
	}
	return s
}

func commandLength(args []Word) int {
	for i, w := range args {
		if w.Text == ";" || w.Text == "+" && i > 0 && args[i-1].Text == "{}" {
			return i
		}
	}
	return len(args)
}

func (s *Search) describe(expression []Word) {
	s.Names, s.PrintsOnlyNames = selectedNames(expression), true
	var tests strings.Builder
	for i, w := range expression {
		tests.WriteString(w.Text + " ")
		s.Filtered = s.Filtered || narrows(w.Text, expression[i+1:])
		if w.Text == "-printf" || strings.HasPrefix(w.Text, "-exec") || w.Kind != shellparse.Known {
			s.PrintsOnlyNames = false
		}
	}
	s.OnlyEmptyFolders = strings.Contains(tests.String(), "-type d -empty") && !strings.Contains(tests.String(), " -o")
}

// narrows reports whether a test leaves out more than all files or all folders.
func narrows(test string, rest []Word) bool {
	if test == "-type" || test == "-xtype" {
		return len(rest) > 0 && rest[0].Kind == shellparse.Known && !strings.ContainsAny(rest[0].Text, "fd")
	}
	endings := []string{"name", "path", "regex", "time", "min", "newer", "empty", "size", "perm", "inum", "samefile", "executable"}
	return strings.HasPrefix(test, "-newer") || strings.HasPrefix(test, "-") &&
		slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(test, ending) })
}

// SelectsByName reports whether some test looks at a file's name or path.
func (s Search) SelectsByName() bool {
	return slices.ContainsFunc(s.Primaries, func(p Primary) bool {
		return strings.HasSuffix(p.Name.Text, "name") || strings.HasSuffix(p.Name.Text, "path") ||
			strings.HasSuffix(p.Name.Text, "regex")
	})
}

// HiddenName returns the start of the name where one kind of dot file is selected, such as .env*.
func (s Search) HiddenName() string {
	if len(s.Names) == 1 && strings.HasPrefix(s.Names[0], ".") {
		return strings.TrimRight(s.Names[0], "*")
	}
	return ""
}

func isAlternative(w Word) bool { return w.Text == "-o" || w.Text == "-or" || w.Text == "," }

// selectedNames finds -name patterns that bound the selection.
// Where some alternative has an action, those with none select nothing.
func selectedNames(args []Word) (names []string) {
	acts := slices.ContainsFunc(args, IsAction)
	depth, start := 0, 0
	for i := 0; i <= len(args); i++ {
		switch {
		case i == len(args), depth == 0 && (args[i].Text == "-o" || args[i].Text == "-or"):
			if chain := args[start:i]; !acts || slices.ContainsFunc(chain, IsAction) {
				bounds := chainNames(chain)
				if bounds == nil {
					return nil
				}
				names = append(names, bounds...)
			}
			start = i + 1
		case args[i].Text == "(":
			depth++
		case args[i].Text == ")":
			depth--
		}
	}
	return names
}

// IsAction reports whether a word is one of the actions, which replace the implied -print.
func IsAction(w Word) bool {
	return slices.Contains([]string{"-delete", "-exec", "-execdir", "-ok", "-okdir", "-print", "-print0"}, w.Text)
}

// chainNames finds the patterns of a plain chain of tests, or of one group of alternatives, before the first action.
func chainNames(args []Word) (names []string) {
	depth, alternatives := 0, 1
	var group []string
	for i := 0; i < len(args); i++ {
		negated := i > 0 && (args[i-1].Text == "!" || args[i-1].Text == "-not")
		switch text := args[i].Text; text {
		case "(":
			if depth++; depth > 1 || negated {
				return nil
			}
			group, alternatives = nil, 1
		case ")":
			if depth--; names == nil && len(group) == alternatives && countTests(args[:i]) == alternatives {
				names = group
			}
		case "-o", "-or", ",":
			if alternatives++; depth == 0 {
				return nil
			}
		case "-delete", "-exec", "-execdir", "-ok", "-okdir", "-print", "-print0":
			if slices.ContainsFunc(args[i:], isAlternative) {
				return nil
			}
			return names
		case "-name", "-iname":
			if i++; i == len(args) || negated || args[i].Kind != shellparse.Known {
				continue
			}
			name := args[i].Text
			if text == "-iname" {
				name = eitherCase(name)
			}
			if group = append(group, name); depth == 0 && names == nil {
				names = []string{name}
			}
		}
	}
	return names
}

// eitherCase returns a pattern that matches at least what pattern does when case is ignored.
func eitherCase(pattern string) string {
	if strings.ContainsAny(pattern, `[\`) {
		return "*"
	}
	var out strings.Builder
	for _, letter := range pattern {
		if lower, upper := unicode.ToLower(letter), unicode.ToUpper(letter); lower != upper {
			out.WriteString("[" + string(lower) + string(upper) + "]")
		} else {
			out.WriteRune(letter)
		}
	}
	return out.String()
}

// countTests counts the tests since the last opening parenthesis.
func countTests(args []Word) (tests int) {
	for _, w := range slices.Backward(args) {
		if w.Text == "(" {
			break
		}
		if strings.HasPrefix(w.Text, "-") && w.Text != "-o" && w.Text != "-or" {
			tests++
		}
	}
	return tests
}
