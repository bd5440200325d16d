package allowlist

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A role says what a program does with a word. docs/specs.md lists them.
type role string

// The roles that the code singles out. All are in apply.
const (
	roleText        role = "text"
	roleDir         role = "dir"
	roleAssign      role = "assign"
	roleCommand     role = "command"
	roleModule      role = "module"
	roleShell       role = "shell"
	roleScript      role = "script"
	roleCode        role = "code"
	roleDestination role = "destination"
	roleMove        role = "move"
	roleLink        role = "link"
)

func (r role) valid() bool {
	_, _, isPath := r.access()
	return isPath || r.runsCode() || slices.Contains([]role{
		roleText, roleDir, roleAssign, roleDestination, roleMove, roleLink, "edit", "edit-tree", "data", "url", "host", "location", "mode", "package",
	}, r)
}

func (r role) runsCode() bool {
	switch r {
	case roleCommand, roleModule, roleShell, roleScript, roleCode, "program", "sed", "sed-file", "awk", "awk-file", "task", "package-script", "workspace-script":
		return true
	}
	return false
}

func (r role) endsFlags() bool { return r == roleCommand || r == roleModule || r == roleScript }

// access returns the effect of the plain path roles.
func (r role) access() (kind effect.Kind, recursive, ok bool) {
	name, recursive := strings.CutSuffix(string(r), "-tree")
	kind = effect.Kind(name)
	return kind, recursive, kind == effect.List || kind == effect.Read || kind == effect.Write || kind == effect.Delete
}

func (in *invocation) applyFlags(wanted func(role) bool) {
	for _, flag := range in.flags {
		for i, r := range flag.spec.roles[:min(len(flag.spec.roles), len(flag.values))] {
			switch {
			case !wanted(r):
			case r == roleCommand || r == roleModule:
				in.wrapped(r, flag.values[i:])
			default:
				in.apply(r, flag.values[i])
			}
		}
	}
}

// applyOperands gives each operand its role.
func (in *invocation) applyOperands() {
	roles, operands := in.roles, in.operands
	if in.hasProgram && len(roles.roles) > 0 && roles.roles[0] == roleScript {
		in.checkPathArguments(operands)
		return
	}
	for i, r := range roles.roles {
		count := min(1, len(operands))
		switch {
		case r == roleCommand || r == roleModule:
			if len(operands) > 0 {
				in.wrapped(r, operands)
			}
			return
		case r == roleAssign:
			count = 0
			for count < len(operands) && isAssignment(operands[count]) {
				count++
			}
		case i == roles.repeat:
			count = in.repeatCount(roles.roles[i+1:], operands)
			if count == 0 && in.table().fallback != "" {
				in.apply(r, shellparse.NewWord(in.expandHome(in.table().fallback)))
			}
		case count == 1 && operands[0].Splits && opaque(operands[0]) && i+1 < len(roles.roles) && roles.roles[i+1].runsCode():
			in.unknownWord(operands[0], "has a word that could be any number of words, so what it runs is unknown until run time")
		}
		if r == roleShell && count > 1 {
			in.apply(r, joinWords(operands[:count]))
		} else {
			for _, operand := range operands[:count] {
				in.apply(r, operand)
			}
		}
		if operands = operands[count:]; r == roleScript && count > 0 {
			in.checkPathArguments(operands)
			return
		}
	}
	if len(operands) > 0 && known(operands[0]) {
		in.unknownWord(operands[0], fmt.Sprintf("has the subcommand or operand %s, which its spec doesn't know", quote(operands[0].Text)))
	} else if len(operands) > 0 {
		in.unknownWord(operands[0], "has an operand that is unknown until run time")
	}
}

// repeatCount says how many operands the repeating role takes, given the roles after it.
func (in *invocation) repeatCount(after []role, operands []word) int {
	if len(after) == 0 || !after[0].endsFlags() {
		// With one operand, `cp $ARGS` still has a source as well as a destination.
		return max(len(operands)-len(after), 0)
	}
	if in.dashes < 0 {
		return len(operands)
	}
	return max(in.dashes-(len(in.operands)-len(operands)), 0)
}

func isAssignment(w word) bool {
	name, _, assigns := strings.Cut(w.Text, "=")
	return assigns && name != "" && !strings.Contains(name, anything) && !w.Splits
}

// wrapped judges the command that a wrapper runs.
func (in *invocation) wrapped(r role, args []word) {
	in.hasProgram = true
	f := in.inner()
	if r == roleModule {
		in.projectCode(in.show(args[0]), args[0])
		if name := args[0].Text; strings.HasPrefix(name, "https://") || strings.HasPrefix(name, "http://") {
			in.url(args[0])
			return
		} else if !in.specs.knows(name) {
			in.unreadScript(args[0])
		}
		if f.inProject = true; !in.inProject {
			f.typedAt = f.depth
		}
	}
	in.run(f, args)
}

func (in *invocation) apply(r role, w word) {
	if kind, recursive, isPath := r.access(); isPath {
		if w.Text != "-" || kind == effect.Delete {
			in.touch(kind, w, recursive)
		}
		return
	}
	switch r {
	case "edit", "edit-tree":
		in.touch(effect.Read, w, r == "edit-tree")
		in.touch(effect.Write, w, r == "edit-tree")
	case roleMove:
		in.move(w)
	case roleLink:
		in.linkTarget(w)
	case roleDestination:
		in.destination(w)
	case roleDir:
		in.changeDir(w)
	case "data":
		in.data(w)
	case "url":
		in.url(w)
	case "host":
		in.host(w, w.Text)
	case "location":
		in.location(w)
	case "mode":
		in.mode(w)
	case "package":
		in.dependency(w)
	case roleAssign:
		name, value, _ := strings.Cut(plain(w), "=")
		in.env = append(slices.Clip(in.env), shellparse.Variable{Name: name, Value: part(w, value)})
	default:
		in.applyCode(r, w)
	}
}

// applyCode deals with the roles that run something.
func (in *invocation) applyCode(r role, w word) {
	switch r {
	case roleShell:
		in.hasProgram = true
		in.shellText(in.elsewhere(w), w, nil)
	case "program":
		if words, ok := splitQuoted(w); ok && len(words) > 0 {
			in.run(in.inner(), append(words, unknownWords()))
		} else if w.Text != "" {
			in.unknownWord(w, "names a program that can't be read")
		}
	case roleScript:
		if w.Text != "-" && w.Text != "/dev/stdin" {
			in.hasProgram = true
			in.runsDownload(w)
			in.touch(effect.Read, w, false)
			in.projectCode(in.show(w), w)
			in.unreadScript(w)
			if file, ok := in.resolve(w, true); ok && in.files.texts[file].Text != "" {
				in.scanCode(part(w, in.files.texts[file].Text))
			}
		}
	case roleCode:
		in.hasProgram = true
		in.inlineCode(w)
	case "sed":
		in.sedProgram(w)
	case "awk":
		in.awkProgram(w)
	case "sed-file", "awk-file":
		in.touch(effect.Read, w, false)
		in.projectCode(in.show(w), w)
		if text, ok := in.readNamed(w); ok {
			script := *in
			script.inProject = true
			script.applyCode(r[:3], part(w, text))
		}
	case "task":
		in.projectCode(in.show(w), w)
		in.unreadTask(w)
	case "package-script", "workspace-script":
		in.scriptsLike(w, r == "workspace-script")
	}
}

func (in *invocation) changeDir(w word) {
	if w.Text == "" {
		return
	}
	dir, ok := in.resolve(w, true)
	if in.dir = dir; !ok || w.Kind == shellparse.Pattern {
		in.dir = ""
	}
	in.touch(effect.List, part(w, in.dirOrUnknown()), false)
}

func (in *invocation) dirOrUnknown() string {
	if in.dir == "" {
		return anything
	}
	return in.dir
}

// data finds the file in a value such as curl's `-F name=@file;type=x`.
func (in *invocation) data(w word) {
	text := plain(w)
	at := strings.IndexAny(text, "@=")
	if at >= 0 && text[at] == '=' && at+1 < len(text) && (text[at+1] == '@' || text[at+1] == '<') {
		at++
	}
	if at < 0 || text[at] == '=' || strings.ContainsAny(text[:at], "{\" \n") {
		return
	}
	if file, _, _ := strings.Cut(text[at+1:], ";"); file != "-" {
		in.touch(effect.Read, part(w, file), false)
	}
}

func (in *invocation) dependency(w word) {
	text := strings.TrimPrefix(w.Text, "file:")
	if text == "." || strings.HasPrefix(text, ".[") || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") || path.IsAbs(text) || in.isOwnPackage(text) {
		in.touch(effect.Read, part(w, text), false)
		return
	}
	in.emit(effect.Effect{Kind: effect.Install, Target: in.show(w), Detail: "adds the dependency " + in.show(w)}, w)
}

// isOwnPackage knows an archive, and the folder of a Python project. To npm, any other a/b is a repository.
func (in *invocation) isOwnPackage(name string) bool {
	if strings.ContainsAny(name, ":@"+anything) {
		return false
	}
	folder, _, _ := strings.Cut(name, "[")
	return strings.HasSuffix(name, ".whl") || strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz") ||
		in.dir != "" && strings.Contains(folder, "/") && (exists(in.dir+"/"+folder+"/pyproject.toml") || exists(in.dir+"/"+folder+"/setup.py"))
}

// mode catches a chmod mode that sets setuid or setgid, or lets everyone write.
func (in *invocation) mode(w word) {
	if !known(w) {
		in.unknownWord(w, "has a mode that is unknown until run time")
	} else if loosens(w.Text) {
		in.emit(effect.Effect{Kind: effect.Permissions, Target: w.Text, Detail: "makes a file setuid, setgid or writable to everyone"}, w)
	}
}

func loosens(mode string) bool {
	for clause := range strings.SplitSeq(mode, ",") {
		if digits := strings.TrimLeft(clause, "+="); isNumber(digits) {
			digits = "000" + digits
			if (digits[len(digits)-1]-'0')&2 != 0 || (digits[len(digits)-4]-'0')&6 != 0 {
				return true
			}
			continue
		}
		who := clause[:max(strings.IndexAny(clause, "+-="), 0)]
		adding := false
		for _, letter := range clause[len(who):] {
			switch {
			case strings.ContainsRune("+-=", letter):
				adding = letter != '-'
			case adding && (letter == 's' || strings.ContainsRune("wug", letter) && strings.ContainsAny(who, "oa")):
				return true
			}
		}
	}
	return false
}
