package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/git"
	"github.com/gatekeeper/gatekeeper/internal/lang/jq"
)

// printsTokens reports whether the call prints only numbers or plain names.
func (in *invocation) printsTokens() bool {
	if in.stray != nil {
		return false
	}
	args := in.args[1:]
	switch in.command.Name[0] {
	case "nproc", "whoami", "pidof":
		return true
	case "pgrep":
		return !slices.ContainsFunc(args, func(w word) bool { return strings.HasPrefix(w.Text, "-") && strings.ContainsAny(w.Text, "lad") })
	case "lsof":
		return slices.ContainsFunc(args, func(w word) bool { return strings.HasPrefix(w.Text, "-t") })
	case "seq":
		return !slices.ContainsFunc(args, func(w word) bool { return !isNumber(w.Text) })
	case "id":
		return len(args) == 1 && (args[0].Text == "-u" || args[0].Text == "-g")
	case "wc":
		return len(in.operands) == 0 && len(args) == 1 && len(args[0].Text) == 2
	case "grep":
		return in.surely("-c") && len(in.operands) == 1 && !slices.ContainsFunc(in.flags, func(flag givenFlag) bool {
			return !slices.Contains([]string{"-c", "-i", "-v", "-w", "-E", "-F"}, flag.spec.names[0])
		})
	case "tr":
		return len(args) == 2 && args[0].Text == "-d" && args[1].Text == " " && in.stdin != nil && in.stdin.Text == token+"\n"
	case "head", "tail", "sort":
		return in.stdin != nil && in.stdin.Text == token+"\n" && !slices.ContainsFunc(args, func(w word) bool {
			return !isNumber(strings.TrimLeft(w.Text, "-n")) && !slices.Contains([]string{"-n", "-u", "-r", "-rn"}, w.Text)
		}) && len(in.operands) == 0
	case "jq":
		return len(in.operands) > 0 && !in.given("-f") && jq.Counts(in.operands[0].Text) ||
			in.readsForgeJSON() && (len(args) == 1 || len(args) == 2 && args[0].Text == "-r") && jq.SelectsID(args[len(args)-1].Text)
	case "gh":
		queries := in.values("--jq")
		return len(queries) == 1 && !in.given("--header", "--include", "--verbose", "--raw-field", "--field", "--hostname") &&
			(jq.SelectsID(queries[0].Text) || jq.Counts(queries[0].Text) ||
				queries[0].Text == ".name" && slices.Contains(in.command.Name, "repo"))
	case "date":
		return len(args) > 0 && strings.HasPrefix(args[len(args)-1].Text, "+%") && strings.Trim(args[len(args)-1].Text[1:], "%sYmdHMSNFZ_-3") == ""
	}
	return false
}

// readsForgeJSON reports whether standard input is just what `gh ... --json` prints.
func (em *emitter) readsForgeJSON() bool {
	if em.stdin == nil || em.stdin.Text != anything || len(em.stdin.From) != 1 {
		return false
	}
	text := joinWords(em.stdin.From[0].Args).Text
	_, fields, found := strings.Cut(text, " --json ")
	return found && strings.HasPrefix(text, "gh ") && !strings.ContainsAny(fields, " "+anything)
}

func (in *invocation) gitOutput() string {
	rest := in.render(in.args[1:])
	switch {
	case rest == "rev-parse --show-toplevel", strings.HasPrefix(rest, "rev-parse --git-"), rest == "rev-parse --absolute-git-dir":
		if folder := in.asGit().folder(strings.TrimPrefix(rest, "rev-parse ")); folder != "" {
			return folder + "\n"
		}
	case git.PrintsOnlyRefs(rest):
		return token + "\n"
	}
	return anything
}

// folder returns the folder that rev-parse prints for a question, or "" if that isn't known.
func (g *gitCall) folder(question string) string {
	switch repo := g.repo; {
	case repo == nil:
	case question == "--show-toplevel":
		return repo.WorkTree
	case question == "--git-dir", question == "--absolute-git-dir":
		return repo.GitDir
	case question == "--git-common-dir":
		return repo.CommonDir
	case question == "--git-path hooks":
		return g.hooksDir()
	}
	return ""
}
