package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// unreadTask deals with a task whose recipe can't be read. The sandbox would
// hold a deployment, but half of one is worse than a prompt, so its name counts.
func (in *invocation) unreadTask(name word) {
	if namesShipping(name.Text) {
		in.emit(effect.Effect{Kind: effect.Remote, Detail: "runs a task that can't be read, and whose name says that it changes something remote"}, name)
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

func namesShipping(task string) bool {
	pieces := strings.FieldsFunc(strings.ToLower(task), func(r rune) bool { return strings.ContainsRune(":-_", r) })
	has := func(words ...string) bool {
		return slices.ContainsFunc(pieces, func(piece string) bool { return slices.Contains(words, piece) })
	}
	return has("deploy", "publish", "push", "release", "upload") &&
		!has("build", "test", "check", "lint", "verify", "validate", "pre", "prep", "prepare", "dry", "notes", "bench", "run")
}
