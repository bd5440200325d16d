package allowlist

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A find that deletes is checked against this many files; past that it asks.
const maxFindEntries = 50_000

// A findExpression is what is known of the files that a find selects.
type findExpression struct {
	roots []word
	// names holds -name patterns, one of which each file matches. If empty, any file may be selected.
	names      []string
	expression []word
}

// readFind reads find's expression. Its spec lists the tests with their number of values.
func (in *invocation) readFind() bool {
	args := in.operands
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x", "-O1", "-O2", "-O3", "--"}, args[0].Text) {
		args = args[1:]
	}
	var found findExpression
	for len(args) > 0 && !strings.HasPrefix(args[0].Text, "-") && args[0].Text != "(" && args[0].Text != "!" {
		found.roots, args = append(found.roots, args[0]), args[1:]
	}
	if len(found.roots) == 0 {
		found.roots = []word{shellparse.NewWord(".")}
	}
	for _, root := range found.roots {
		in.touch(effect.List, root, true)
		if root.Splits && opaque(root) {
			in.latentCode(root)
		}
	}
	found.names, found.expression = selectedNames(args), args
	put(&in.finds, in.call, found)
	for len(args) > 0 {
		args = in.findPrimary(found, args[0], args[1:])
	}
	return true
}

func (in *invocation) findPrimary(found findExpression, primary word, rest []word) []word {
	flag := in.table().flags[primary.Text]
	switch text := primary.Text; {
	case text == "-delete":
		in.findDeletes(found, primary)
	case text == "-exec" || text == "-execdir" || text == "-ok" || text == "-okdir":
		end := len(rest)
		for i, w := range rest {
			if w.Text == ";" || w.Text == "+" && i > 0 && rest[i-1].Text == "{}" {
				end = i
				break
			}
		}
		if end > 0 {
			in.findRuns(found, rest[:end], strings.HasSuffix(text, "dir"))
		}
		return rest[min(end+1, len(rest)):]
	case flag != nil:
		count := min(len(flag.roles), len(rest))
		for i, value := range rest[:count] {
			in.apply(flag.roles[i], value)
			if value.Splits && opaque(value) {
				in.latentCode(value)
			}
		}
		return rest[count:]
	case strings.HasPrefix(text, "-newer"):
		return rest[min(1, len(rest)):]
	case !known(primary):
		in.latentCode(primary)
	case strings.HasPrefix(text, "-"):
		in.unknownWord(primary, "has the test "+text+", which its spec doesn't know")
	}
	return rest
}

// selectedNames finds -name patterns that bound the selection.
// Where some alternative has an action, those with none select nothing.
func selectedNames(args []word) (names []string) {
	acts := slices.ContainsFunc(args, isFindAction)
	depth, start := 0, 0
	for i := 0; i <= len(args); i++ {
		switch {
		case i == len(args), depth == 0 && (args[i].Text == "-o" || args[i].Text == "-or"):
			if chain := args[start:i]; !acts || slices.ContainsFunc(chain, isFindAction) {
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

func isFindAction(w word) bool {
	return slices.Contains([]string{"-delete", "-exec", "-execdir", "-ok", "-okdir", "-print", "-print0"}, w.Text)
}

// chainNames finds the patterns of a plain chain of tests, or of one group of alternatives, before the first action.
func chainNames(args []word) (names []string) {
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
			if slices.ContainsFunc(args[i:], func(w word) bool { return w.Text == "-o" || w.Text == "-or" || w.Text == "," }) {
				return nil
			}
			return names
		case "-name", "-iname":
			if i++; i == len(args) || negated || !known(args[i]) {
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
func countTests(args []word) (tests int) {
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

func isRemover(program word) bool {
	return slices.Contains([]string{"rm", "unlink", "trash"}, path.Base(program.Text))
}

func (in *invocation) findRuns(found findExpression, command []word, inFolder bool) {
	deletes := isRemover(command[0])
	if deletes && slices.ContainsFunc(command, func(w word) bool { return w.Text == "{}" }) {
		in.findDeletes(found, command[0])
	}
	for _, root := range found.roots {
		if in.capped {
			return
		}
		file := plain(root) + "/" + anything
		if deletes {
			file = plain(root) + "/" + token
		} else if name := found.hiddenName(); name != "" {
			file += "/" + name
		}
		f := in.inner()
		if inFolder {
			f.dir, file = "", path.Join(in.dirOrUnknown(), file)
		}
		in.run(f, in.substitute(command, "{}", word{Text: file}))
	}
}

// substitute puts a file's name in the place of a marker. In the text of `sh -c`
// a crafted name could run anything, which makes that text project code.
func (in *invocation) substitute(command []word, marker string, value word) []word {
	made := slices.Clone(command)
	for i, w := range made {
		if !strings.Contains(w.Text, marker) {
			continue
		}
		text := value.Text
		if opaque(value) && i > 0 && w.Text != marker && strings.HasPrefix(made[i-1].Text, "-") && strings.HasSuffix(made[i-1].Text, "c") {
			in.projectCode(in.show(w), w)
			text = unknownVariable
		}
		made[i] = part(w, strings.ReplaceAll(plain(w), marker, text))
		made[i].From = slices.Concat(w.From, value.From)
	}
	return made
}

func (in *invocation) findDeletes(found findExpression, at word) {
	for _, root := range in.expandPatterns(found.roots) {
		dir, ok := in.resolve(root, true)
		if whole := !ok || len(found.names) == 0 && !found.isFiltered(); whole || in.site.Paths.Zone(dir) != effect.Workspace {
			in.touch(effect.Delete, root, whole)
			continue
		}
		in.touch(effect.Delete, part(root, dir+"/"+token), false)
		if file := in.discardsFound(dir, found, at); file != "" {
			in.touchFile(effect.Delete, file, false, at)
		}
	}
}

// discardsFound notes the first valuable file that is selected below dir, and returns it.
func (in *invocation) discardsFound(dir string, found findExpression, at word) string {
	file, matched := in.firstValuable(dir, found)
	if matched {
		in.emit(effect.Effect{Kind: effect.Discard, Target: file, Detail: "deletes tracked or protected files, such as " + file, Advice: adviceByName}, at)
	}
	return file
}

// hiddenName returns the start of the name where one kind of dot file is selected, such as .env*.
func (f findExpression) hiddenName() string {
	if len(f.names) == 1 && strings.HasPrefix(f.names[0], ".") {
		return strings.TrimRight(f.names[0], "*")
	}
	return ""
}

// isFiltered reports whether the expression has any test that narrows it down.
func (f findExpression) isFiltered() bool {
	return slices.ContainsFunc(f.expression, func(w word) bool {
		return slices.Contains([]string{"-name", "-iname", "-path", "-regex", "-empty", "-mtime", "-mmin", "-newer", "-size"}, w.Text)
	})
}

// firstValuable looks below dir for a tracked or protected file that has one of the names.
func (in *invocation) firstValuable(dir string, selection findExpression) (file string, found bool) {
	repo, names, tests := gitrepo.Find(dir), selection.names, joinWords(selection.expression).Text
	onlyEmptyFolders := strings.Contains(tests, "-type d -empty") && !strings.Contains(tests, " -o")
	if repo == nil || onlyEmptyFolders {
		return "", false
	}
	budget := maxFindEntries
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		selected := len(names) == 0 && !entry.IsDir() || slices.ContainsFunc(names, func(pattern string) bool { return matchesGlob(pattern, entry.Name()) })
		if budget--; budget < 0 || selected && (repo.Tracks(name) || in.site.Paths.Classify(effect.Delete, name, false) != effect.Workspace) {
			file, found = name, true
			return fs.SkipAll
		}
		if entry.IsDir() && name != dir && !repo.Tracks(name) {
			return fs.SkipDir
		}
		return nil
	})
	return file, found
}
