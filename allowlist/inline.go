package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// interpretStdin deals with an interpreter that is given no program, and so reads one.
func (in *invocation) interpretStdin() {
	switch {
	case in.hasProgram:
	case in.stdinFile != nil:
		in.apply(roleScript, *in.stdinFile)
	case in.stdin != nil:
		in.command.Code = in.argument(*in.stdin).Text
		if in.stdin.Kind == shellparse.Unknown {
			in.command.Code = strings.NewReplacer(anything, unknownVariable, token, "0").Replace(in.stdin.Text)
		}
		in.inlineCode(*in.stdin)
	default:
		in.projectCode(in.command.Name[0], word{})
	}
}

func (in *invocation) inlineCode(code word) {
	in.projectCode("inline code", code)
	in.checkPathArguments([]word{part(code, in.dir)})
	if in.command.Code == "" {
		in.command.Code = in.argument(code).Text
	}
	// Quoted output of a download is data; as the whole program, it is code.
	if strings.TrimSpace(code.Text) != anything || !in.runsDownload(code) {
		in.scanCode(code)
	}
}

// scanCode judges the literal commands, paths and URLs in a program in Python,
// JavaScript, Ruby or Perl. That catches mistakes; the sandbox holds the rest.
func (in *invocation) scanCode(code word) {
	text := plain(code)
	spawns := strings.Contains(text, "subprocess") || strings.Contains(text, "child_process") || strings.Contains(text, "Bun.") || strings.Contains(text, "execa")
	staysPut := !strings.Contains(text, "chdir")
	for i := 0; i < len(text); i++ {
		// A program that edits source code quotes calls that it doesn't make.
		if strings.IndexByte("\"'`", text[i]) >= 0 {
			i += in.quoted(code, text[:i], text[i:]) - 1
			continue
		}
		start := i
		for i < len(text) && isWordLetter(text[i]) {
			i++
		}
		if i == start {
			continue
		}
		switch name := text[start:i]; name {
		case "run", "call", "check_call", "check_output", "Popen", "getoutput", "getstatusoutput",
			"exec", "execSync", "execFile", "execFileSync", "spawn", "spawnSync", "execa":
			if spawns {
				in.spawned(code, text[i:])
			}
		case "system", "popen", "shell_exec", "passthru":
			in.spawned(code, text[i:])
		default:
			if strings.HasPrefix(text[i:], "(") {
				in.libraryCall(code, text[:start], name, text[i+1:], staysPut)
			}
		}
		i--
	}
}

// quoted judges the string that rest starts with, and returns how much of it is not code.
func (in *invocation) quoted(code word, before, rest string) int {
	if strings.HasSuffix(before, `\`) || strings.HasSuffix(before, "exec(") || strings.HasSuffix(before, "eval(") {
		return 1
	}
	value, after, ok := stringLiteral(rest)
	length := len(rest) - len(after)
	// A lone quote, as in a comment or a regular expression, opens nothing.
	if !ok || strings.Contains(rest[:length], "\n") && rest[0] != '`' && !strings.HasPrefix(rest[1:], strings.Repeat(rest[:1], 2)) {
		return 1
	}
	switch program := in.command.Name[0]; {
	case rest[0] == '`' && (program == "ruby" || strings.HasSuffix(before, "$")):
		in.spawned(code, rest)
	case strings.HasPrefix(value, in.site.Paths.Home()+"/"), strings.HasSuffix(before, "path: "), strings.HasSuffix(before, "path="):
		in.checkPathArguments([]word{part(code, value)})
	}
	return length
}

// libraryCall judges a call of a well-known function whose first argument is a literal path or URL.
func (in *invocation) libraryCall(code word, before, name, arguments string, staysPut bool) {
	value, rest, ok := stringLiteral(strings.TrimSpace(arguments))
	if rest = strings.TrimSpace(rest); !ok || strings.Contains(value, anything) {
		return
	}
	target := part(code, in.expandHome(value))
	isPath := (staysPut || path.IsAbs(target.Text)) && !strings.HasPrefix(rest, "+")
	switch name {
	case "get", "post", "put", "patch", "delete", "head":
		if !strings.HasSuffix(before, "requests.") && !strings.HasSuffix(before, "httpx.") && !strings.HasSuffix(before, "axios.") {
			return
		}
		fallthrough
	case "fetch", "urlopen", "urlretrieve":
		if strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://") {
			in.url(target)
		}
	case "open", "Path", "expanduser", "listdir", "load_dotenv", "dotenv_values", "readFile", "readFileSync", "readdirSync", "file_get_contents":
		if isPath && opensToWrite(name, rest) {
			in.touch(effect.Write, target, false)
		}
		if isPath && !strings.HasPrefix(rest, ").exists(") {
			in.checkPathArguments([]word{target})
		}
	case "writeFile", "writeFileSync", "appendFile", "appendFileSync":
		if isPath {
			in.touch(effect.Write, target, false)
		}
	case "rmtree", "rmSync", "rm_rf":
		if isPath {
			in.touch(effect.Delete, target, true)
		}
	}
}

// opensToWrite looks at what follows the path in open(PATH, "w") and Path(PATH).write_text(...).
func opensToWrite(function, rest string) bool {
	if function == "Path" {
		return strings.HasPrefix(rest, ").write_")
	}
	mode, _, _ := stringLiteral(strings.TrimPrefix(strings.TrimLeft(rest, ", "), "mode="))
	return function == "open" && len(mode) <= 3 && strings.ContainsAny(mode, "wax+")
}

func isWordLetter(letter byte) bool { return letter != '.' && isNameLetter(letter) }

// spawned reads the arguments of a call: a command line, a list of words, or a program and a list.
func (in *invocation) spawned(code word, arguments string) {
	rest := strings.TrimPrefix(strings.TrimSpace(arguments), "(")
	var words []word
	listed := false
	for {
		if rest = strings.TrimSpace(rest); strings.HasPrefix(rest, "[") && !listed {
			rest, listed = strings.TrimSpace(rest[1:]), true
		}
		value, after, ok := stringLiteral(rest)
		if !ok {
			if listed && !strings.HasPrefix(rest, "]") {
				words = append(words, unknownWords())
			}
			break
		}
		if rest = strings.TrimSpace(after); strings.HasPrefix(rest, "+") {
			value += anything
		}
		words = append(words, part(code, value))
		if rest, ok = strings.CutPrefix(rest, ","); !ok {
			break
		}
	}
	f := in.elsewhere(code)
	f.inProject, f.stdin = true, nil
	if len(words) > 1 && (listed || !strings.Contains(words[0].Text, " ")) {
		in.run(f, words)
	} else if len(words) > 0 {
		in.projectScript(f, words[0].Text, nil)
	}
}

// stringLiteral reads the string that text starts with. What it interpolates is unknown.
func stringLiteral(text string) (value, rest string, ok bool) {
	body := strings.TrimLeft(text, "fbr")
	prefix := text[:len(text)-len(body)]
	if body == "" || len(prefix) > 2 || !strings.Contains("\"'`", body[:1]) {
		return "", text, false
	}
	closing := body[:1]
	if triple := strings.Repeat(closing, 3); strings.HasPrefix(body, triple) && !strings.HasPrefix(body, triple+closing) && strings.Contains(body[3:], triple) {
		closing = triple
	}
	var out []byte
	for i := len(closing); i < len(body); i++ {
		interpolates := body[i] == '{' && strings.Contains(prefix, "f") || closing == "`" && strings.HasPrefix(body[i:], "${")
		end := 0
		if interpolates {
			end = strings.IndexByte(body[i:min(len(body), i+256)], '}')
		}
		switch {
		case strings.HasPrefix(body[i:], closing):
			return string(out), body[i+len(closing):], true
		case end > 0:
			out, i = append(out, anything...), i+end
		case body[i] == '\\' && i+1 < len(body) && !strings.Contains(prefix, "r"):
			i++
			out = append(out, unescaped(body[i])...)
		default:
			out = append(out, body[i])
		}
	}
	return "", text, false
}

func unescaped(letter byte) string {
	switch {
	case letter == 'n':
		return "\n"
	case letter == 't':
		return "\t"
	case slices.Contains([]byte("xu01234567"), letter):
		return anything
	}
	return string([]byte{letter})
}
