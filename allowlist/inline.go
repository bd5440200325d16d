package allowlist

import (
	"slices"
	"strings"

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

// inlineCode judges the literal commands that a program in Python, JavaScript,
// Ruby or Perl hands to a shell. That catches mistakes; the sandbox holds the rest.
func (in *invocation) inlineCode(code word) {
	in.projectCode("inline code", code)
	if in.command.Code == "" {
		in.command.Code = in.argument(code).Text
	}
	// Quoted output of a download is data; as the whole program, it is code.
	if strings.TrimSpace(code.Text) == anything && in.runsDownload(code) {
		return
	}
	text := plain(code)
	spawns := strings.Contains(text, "subprocess") || strings.Contains(text, "child_process") || strings.Contains(text, "Bun.") || strings.Contains(text, "execa")
	for i := 0; i < len(text); i++ {
		if !isWordLetter(text[i]) {
			continue
		}
		start := i
		for i < len(text) && isWordLetter(text[i]) {
			i++
		}
		switch text[start:i] {
		case "run", "call", "check_call", "check_output", "Popen", "getoutput", "getstatusoutput",
			"exec", "execSync", "execFile", "execFileSync", "spawn", "spawnSync", "execa":
			if spawns {
				in.spawned(code, text[i:])
			}
		case "system", "popen", "shell_exec", "passthru":
			in.spawned(code, text[i:])
		}
	}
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
	if triple := strings.Repeat(closing, 3); strings.HasPrefix(body, triple) && !strings.HasPrefix(body, triple+closing) && strings.Count(body, triple) > 1 {
		closing = triple
	}
	var out []byte
	for i := len(closing); i < len(body); i++ {
		interpolates := body[i] == '{' && strings.Contains(prefix, "f") || closing == "`" && strings.HasPrefix(body[i:], "${")
		switch end := strings.IndexByte(body[i:min(len(body), i+256)], '}'); {
		case strings.HasPrefix(body[i:], closing):
			return string(out), body[i+len(closing):], true
		case interpolates && end > 0:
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
