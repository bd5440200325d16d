// Package inline finds the literal commands, paths and URLs in a program in Python, JavaScript, Ruby or Perl.
// That catches mistakes, and is no boundary.
package inline

import (
	"path"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// Read returns what a program for the interpreter is seen to do. A ~ in a path stands for home.
func Read(program, interpreter, home string) []action.Action {
	s := scanner{interpreter: interpreter, home: home, staysPut: !strings.Contains(program, "chdir")}
	s.scan(program)
	return s.actions
}

type scanner struct {
	interpreter, home string
	// staysPut is set where the program never changes its directory, so that relative paths can be told.
	staysPut bool
	actions  []action.Action
}

func (s *scanner) add(kind action.Kind, text string) {
	s.actions = append(s.actions, action.Action{Kind: kind, Text: text})
}

func (s *scanner) scan(text string) {
	spawns := strings.Contains(text, "subprocess") || strings.Contains(text, "child_process") ||
		strings.Contains(text, "Bun.") || strings.Contains(text, "execa")
	for i := 0; i < len(text); i++ {
		// A program that edits source code quotes calls that it doesn't make.
		if strings.IndexByte("\"'`", text[i]) >= 0 {
			i += s.quoted(text[:i], text[i:]) - 1
			continue
		}
		start := i
		for i < len(text) && literal.IsWordLetter(text[i]) {
			i++
		}
		if i == start {
			continue
		}
		switch name := text[start:i]; name {
		case "run", "call", "check_call", "check_output", "Popen", "getoutput", "getstatusoutput",
			"exec", "execSync", "execFile", "execFileSync", "spawn", "spawnSync", "execa":
			if spawns {
				s.spawned(text[i:])
			}
		case "system", "popen", "shell_exec", "passthru":
			s.spawned(text[i:])
		default:
			if strings.HasPrefix(text[i:], "(") {
				s.libraryCall(text[:start], name, text[i+1:])
			}
		}
		i--
	}
}

// quoted reads the string that rest starts with, and returns how much of it is not code.
func (s *scanner) quoted(before, rest string) int {
	if strings.HasSuffix(before, `\`) || strings.HasSuffix(before, "exec(") || strings.HasSuffix(before, "eval(") {
		return 1
	}
	value, after, ok := literal.String(rest)
	length := len(rest) - len(after)
	// A lone quote, as in a comment or a regular expression, opens nothing.
	if !ok || strings.Contains(rest[:length], "\n") && rest[0] != '`' &&
		!strings.HasPrefix(rest[1:], strings.Repeat(rest[:1], 2)) {
		return 1
	}
	switch {
	case rest[0] == '`' && (s.interpreter == "ruby" || strings.HasSuffix(before, "$")):
		s.spawned(rest)
	case strings.HasPrefix(value, s.home+"/"),
		strings.HasSuffix(before, "path: "), strings.HasSuffix(before, "path="):
		s.add(action.Mention, value)
	}
	return length
}

// libraryCall reads a call of a well-known function whose first argument is a literal path or URL.
func (s *scanner) libraryCall(before, name, arguments string) {
	value, rest, ok := literal.String(strings.TrimSpace(arguments))
	if rest = strings.TrimSpace(rest); !ok || strings.Contains(value, shellparse.Anything) {
		return
	}
	target := value
	if value == "~" || strings.HasPrefix(value, "~/") {
		target = s.home + value[1:]
	}
	isPath := (s.staysPut || path.IsAbs(target)) && !strings.HasPrefix(rest, "+")
	switch name {
	case "get", "post", "put", "patch", "delete", "head":
		if !strings.HasSuffix(before, "requests.") && !strings.HasSuffix(before, "httpx.") &&
			!strings.HasSuffix(before, "axios.") {
			return
		}
		fallthrough
	case "fetch", "urlopen", "urlretrieve":
		if strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://") {
			s.add(action.Fetch, target)
		}
	case "open", "Path", "expanduser", "listdir", "load_dotenv", "dotenv_values",
		"readFile", "readFileSync", "readdirSync", "file_get_contents":
		if isPath && opensToWrite(name, rest) {
			s.add(action.Write, target)
		}
		if isPath && !strings.HasPrefix(rest, ").exists(") {
			s.add(action.Mention, target)
		}
	case "writeFile", "writeFileSync", "appendFile", "appendFileSync":
		if isPath {
			s.add(action.Write, target)
		}
	case "rmtree", "rmSync", "rm_rf":
		if isPath {
			s.add(action.DeleteTree, target)
		}
	}
}

// opensToWrite looks at what follows the path in open(PATH, "w") and Path(PATH).write_text(...).
func opensToWrite(function, rest string) bool {
	if function == "Path" {
		return strings.HasPrefix(rest, ").write_")
	}
	mode, _, _ := literal.String(strings.TrimPrefix(strings.TrimLeft(rest, ", "), "mode="))
	return function == "open" && len(mode) <= 3 && strings.ContainsAny(mode, "wax+")
}

// spawned reads the arguments of a call: a command line, a list of words, or a program and a list.
func (s *scanner) spawned(arguments string) {
	rest := strings.TrimPrefix(strings.TrimSpace(arguments), "(")
	var words []string
	listed, more := false, false
	for {
		if rest = strings.TrimSpace(rest); strings.HasPrefix(rest, "[") && !listed {
			rest, listed = strings.TrimSpace(rest[1:]), true
		}
		value, after, ok := literal.String(rest)
		if !ok {
			more = listed && !strings.HasPrefix(rest, "]")
			break
		}
		if rest = strings.TrimSpace(after); strings.HasPrefix(rest, "+") {
			value += shellparse.Anything
		}
		words = append(words, value)
		if rest, ok = strings.CutPrefix(rest, ","); !ok {
			break
		}
	}
	switch {
	case len(words) > 0 && more, len(words) > 1 && (listed || !strings.Contains(words[0], " ")):
		s.actions = append(s.actions, action.Action{Kind: action.Exec, Words: words, MoreWords: more})
	case len(words) > 0:
		s.add(action.Shell, words[0])
	case more:
		s.add(action.Shell, shellparse.Anything)
	}
}
