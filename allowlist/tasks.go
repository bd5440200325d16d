package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// unreadTask deals with a task whose recipe can't be read. The sandbox would
// hold a deployment, but half of one is worse than a prompt, so its name counts.
func (in *invocation) unreadTask(name word) {
	onlyLooks := func(w word) bool { return w.Text == "--dry-run" || w.Text == "--help" || w.Text == "--check" }
	if kind, does := namedEffect(name.Text); kind != "" && !slices.ContainsFunc(in.args, onlyLooks) {
		in.emit(effect.Effect{Kind: kind, Detail: "runs a task that can't be read, and whose name says that it " + does}, name)
	}
}

// unreadScript is unreadTask for a file that the line itself runs. Source files
// are often named after a push or an upload, so fewer names count.
func (in *invocation) unreadScript(file word) {
	name := path.Base(file.Text)
	if !in.inProject && (strings.HasPrefix(name, "deploy") || strings.HasPrefix(name, "publish") || strings.HasPrefix(name+".", "release.")) {
		in.unreadTask(part(file, strings.ReplaceAll(name, ".", "-")))
	}
}

// readTask judges a task by read, and by its name too where the recipe only hands over to code that can't be read.
func (in *invocation) readTask(name word, read func()) {
	first := len(in.line.Effects)
	read()
	effects := in.line.Effects[first:]
	if slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.Remote }) {
		return
	}
	if slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.ProjectCode && e.Command != in.command }) {
		in.unreadTask(name)
	}
}

func namedEffect(task string) (kind effect.Kind, does string) {
	pieces := strings.FieldsFunc(strings.ToLower(task), func(r rune) bool { return strings.ContainsRune(":-_/", r) })
	has := func(words ...string) bool {
		return slices.ContainsFunc(pieces, func(piece string) bool { return slices.Contains(words, piece) })
	}
	switch {
	case has("build", "test", "check", "lint", "verify", "validate", "pre", "prep", "prepare", "dry", "notes", "bench", "run", "status", "snapshot"):
	case has("deploy", "publish", "push", "release", "upload"):
		return effect.Remote, "changes something remote"
	case has("db", "database") && has("reset", "drop", "wipe"):
		return effect.Discard, "empties a database"
	}
	return "", ""
}
