package allowlist

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// output predicts what the call prints, for the programs whose output commonly
// becomes an argument or a script.
func (in *invocation) output() string {
	if len(in.args) == 0 {
		return ""
	}
	if in.printsSetup {
		return ":\n"
	}
	if len(in.tables) == 0 || slices.ContainsFunc(in.line.Effects[in.firstEffect:], func(e effect.Effect) bool { return e.Kind == effect.ProjectCode }) {
		return anything
	}
	args := in.args[1:]
	switch in.command.Name[0] {
	case "cd", "true", "false", ":", "set", "eval":
		if len(args) == 1 && args[0].Text == "-" {
			return anything
		}
		return ""
	case "echo":
		return echoed(args)
	case "printf":
		return formatted(args)
	case "cat", "tee":
		return in.passedThrough()
	case "pwd":
		if len(args) == 0 {
			return in.dirOrUnknown() + "\n"
		}
	case "mktemp":
		return in.temporaryName()
	case "dirname", "basename", "realpath", "readlink":
		return in.pathPart()
	case "which", "command":
		return in.programPath()
	case "go":
		return in.goPath()
	case "git":
		return in.gitOutput()
	default:
		if in.printsTokens() {
			return token + "\n"
		}
	}
	return anything
}

func echoed(args []word) string {
	end := "\n"
	for len(args) > 0 && len(args[0].Text) > 1 && args[0].Text[0] == '-' && strings.Trim(args[0].Text[1:], "neE") == "" {
		if strings.Contains(args[0].Text, "n") {
			end = ""
		}
		args = args[1:]
	}
	text := joinWords(args).Text
	// Whether escapes count depends on the shell, its options and -e.
	if strings.Contains(text, `\`) || slices.ContainsFunc(args, func(w word) bool { return w.Kind == shellparse.Pattern }) {
		return anything
	}
	return text + end
}

const maxFormatted = 512 << 10

// formatted follows printf as far as %s, \n and \t go.
func formatted(args []word) string {
	if len(args) == 0 || !known(args[0]) || strings.HasPrefix(args[0].Text, "-") {
		return anything
	}
	format := strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(args[0].Text)
	pieces := strings.Split(format, "%s")
	if strings.ContainsAny(strings.Join(pieces, ""), `%\`) || len(args)*len(format) > maxFormatted {
		return anything
	}
	var out strings.Builder
	for args = args[1:]; ; {
		for i, piece := range pieces {
			if i > 0 && len(args) > 0 {
				if args[0].Splits || args[0].Kind == shellparse.Pattern {
					return anything
				}
				out.WriteString(args[0].Text)
				args = args[1:]
			}
			out.WriteString(piece)
		}
		if len(args) == 0 || len(pieces) == 1 {
			return out.String()
		}
	}
}

func (in *invocation) passedThrough() string {
	if in.stdin == nil || in.command.Name[0] == "cat" && len(in.args) > 1 {
		return anything
	}
	for _, name := range in.operands {
		if file, ok := in.resolve(name, true); ok && !in.given("-a") {
			in.files.store(file, *in.stdin)
		}
	}
	return in.stdin.Text
}

func (in *invocation) temporaryName() string {
	dir, ok := in.variable(&in.site, "TMPDIR")
	if !ok || dir == "" {
		dir = "/tmp"
	}
	if chosen := slices.Concat(in.values("-p"), in.values("--tmpdir")); len(chosen) > 0 {
		dir = chosen[0].Text
	}
	name := "tmp." + token
	if len(in.operands) > 0 {
		name = in.operands[0].Text
		if at := strings.LastIndex(name, "XXX"); at >= 0 {
			name = strings.TrimRight(name[:at], "X") + token + name[at+3:]
		} else {
			name += token
		}
		if !in.given("-t", "-p", "--tmpdir") {
			return name + "\n"
		}
	}
	return dir + "/" + name + "\n"
}

func (in *invocation) pathPart() string {
	if len(in.operands) != 1 || opaque(in.operands[0]) || in.operands[0].Kind == shellparse.Pattern || in.operands[0].Text == "" {
		return anything
	}
	name := in.operands[0].Text
	switch program := in.command.Name[0]; {
	case program == "basename" && len(in.flags) == 0:
		return path.Base(name) + "\n"
	case program == "dirname" && len(in.flags) == 0 && !strings.Contains(name, ".."):
		return path.Dir(strings.TrimSuffix(name, "/")) + "\n"
	case program == "realpath" && len(in.flags) == 0, program == "readlink" && len(in.args) == 3 && in.args[1].Text == "-f":
		if file, ok := in.resolve(in.operands[0], true); ok && known(in.operands[0]) {
			return file + "\n"
		}
	}
	return anything
}

// programPath follows `which NAME`. For a program that isn't there it prints nothing, and the next word would run.
func (in *invocation) programPath() string {
	args := in.args[1:]
	if in.command.Name[0] == "command" {
		if len(args) == 0 || args[0].Text != "-v" {
			return anything
		}
		args = args[1:]
	}
	if len(args) != 1 || !known(args[0]) || strings.Contains(args[0].Text, "/") || isBuiltin(args[0].Text) {
		return anything
	}
	if file, _ := in.searchPath(args[0].Text); path.IsAbs(file) && path.Base(file) == args[0].Text {
		return file + "\n"
	}
	return anything
}

// goPath follows `go env GOPATH`, unless Go's own settings file could change it.
func (in *invocation) goPath() string {
	if in.render(in.args[1:]) != "env GOPATH" || len(in.env) > 0 {
		return anything
	}
	if dir := environ.Get(in.site.Env, "GOPATH"); dir != "" {
		return dir + "\n"
	}
	_, moved := environ.Lookup(in.site.Env, "GOENV")
	config := environ.Get(in.site.Env, "XDG_CONFIG_HOME")
	settings, _ := readRegular(cmp.Or(config, in.expandHome("~/.config"))+"/go/env", maxFileSize)
	if moved || strings.Contains(settings, "GOPATH") {
		return anything
	}
	return in.expandHome("~/go") + "\n"
}
