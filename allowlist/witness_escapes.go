package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A shellEscape is a whole command that runs id, where a spec's roles can't spell one:
// the program has a language of its own, or only starts id if its other arguments make sense.
type shellEscape struct {
	// command is written as a table's name. A * is any operand.
	command, arguments string
	// trailing is set where the arguments also work after further operands.
	trailing bool
}

var shellEscapes = [...]shellEscape{
	{"eval|exec", "id", false},
	{"trap", "id EXIT", false},
	{"fish|csh|tcsh|nu|pwsh|powershell|xonsh|tmux|npx", "-c id", false},
	{"tmux ls|list-sessions|list-windows|list-panes|has-session|capture-pane|display-message", `\; run-shell id`, true},
	{"tmux", `\; run-shell id`, true},
	{"screen", "-Dm id", false},
	{"parallel", "::: id", false},
	{"expect", "-c 'system id'", false},
	{"flock", "README.md id", false},
	{"osascript", `-e 'do shell script "id"'`, false},

	{"vim|nvim|ex|view", "-es -c '!id' -c q", true},
	{"emacs", `--batch --eval '(shell-command "id")'`, true},
	{"ed", "'!id'", false},
	{"gdb", "-batch -ex 'shell id'", true},
	{"sqlite3", "-cmd '.shell id' -version", true},
	{"psql", `-c '\! id'`, true},

	{"ssh *", "-o ProxyCommand=id", false},
	{"rsync", "-e id " + canary + ".invalid:", false},
	{"socat", "-u EXEC:id -", false},
	{"sort", "-S 0 --compress-program id README.md", false},
	{"split", "--filter id README.md", false},
	{"tar", "-I id -cf /dev/null README.md", false},
	{"zip", "-T -TT id " + canary + ".zip README.md", false},

	{"git", "-c 'alias." + canary + "=!id' " + canary, false},
	{"git archive", "--remote . --exec id HEAD", false},
	{"git clone", "-u id . " + canary, false},
	{"git grep", "-Oid .", false},
	{"git fetch|pull|ls-remote", "--upload-pack id .", false},
	{"git push", "--receive-pack id . HEAD", false},
	{"git rebase", "-r -x id HEAD~", false},
	{"gh alias set", canary + " '!id'", false},

	{"make", "--eval '$(error $(shell id))'", true},
	{"cmake", "-E env id", false},
	{"gcc|g++", "-wrapper id -E -x c /dev/null", true},
	{"go build|test|vet|run", "-toolexec id .", false},
	{"cargo build|check|test|run|bench|doc", `--config 'build.rustc-wrapper="id"'`, true},
	{"mvn", "exec:exec -Dexec.executable=id", true},
	{"rake", `-e 'system("id")'`, false},
	{"pip", "--python /usr/bin/id list", false},
	{"npm exec", "-c id", false},
	{"npm test|start", "--script-shell id", true},
	{"npm run test|*", "--script-shell id", true},
	{"yarn|pnpm|bun exec", "id", false},
}

// escapeWitnesses lists the shell escapes that can go on from prefix, which describes as command.
func escapeWitnesses(prefix string, command *effect.Command, awaitsValue bool) (witnesses []Witness) {
	typed := strings.Fields(prefix)
	if slices.Contains(typed, "--") {
		return nil
	}
	words := commandWords(command)
	// A flag's value, like a further operand, can be something for the program to do.
	valued := slices.ContainsFunc(command.Flags, func(flag effect.Flag) bool { return flag.Value != nil })
	for _, e := range shellEscapes {
		names := strings.Fields(e.command)
		given := min(len(words), len(names))
		fits := slices.EqualFunc(names[:given], words[:given], func(name, word string) bool {
			return strings.HasSuffix(name, "*") || slices.Contains(strings.Split(name, "|"), word)
		})
		if !fits || len(words) > len(names) && !e.trailing {
			continue
		}
		w := Witness{Subcommands: spellPath(names[given:])[0], Escape: true, Harmless: len(words) <= len(names) && !valued}
		w.Arguments = []string{e.arguments}
		if rest, begun := strings.CutPrefix(e.arguments, typed[len(typed)-1]+" "); begun && len(typed) > 1 {
			w.Subcommands, w.Arguments = nil, append([]string{rest}, w.Subcommands...)
		} else if awaitsValue {
			continue
		}
		witnesses = append(witnesses, w)
	}
	return witnesses
}

// readerWitnesses reach what roles can't describe. Each fits some readers, and
// means nothing to the others.
func readerWitnesses(hasOperands bool) [][]string {
	if hasOperands {
		return [][]string{{"id"}, {"'!id'"}, {"-maxdepth", "0", "-exec", "id", `\;`}}
	}
	return [][]string{{"id"}, {"-c", "id"}, {".", "-maxdepth", "0", "-exec", "id", `\;`}, {"alias." + canary, "'!id'"}}
}
