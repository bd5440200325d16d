package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

func (r *Ruling) addUnheldLosses() {
	losses := r.unheldLosses()
	r.Line.Effects, r.unheld = append(r.Line.Effects, losses...), len(losses)
}

// unheldLosses returns a Discard for each visible delete or overwrite of a file that neither git nor a checkpoint
// would have.
func (r *Ruling) unheldLosses() (discards []effect.Effect) {
	var trees []string
	for _, e := range r.Line.Effects {
		if e.Zone != effect.Workspace || !r.destroys(e) {
			continue
		}
		if trees == nil {
			trees = r.worktrees()
		}
		at := slices.IndexFunc(trees, func(tree string) bool { return beneath.Is(e.Target, tree) })
		if at < 0 {
			continue
		}
		if info, err := os.Lstat(e.Target); err != nil || info.IsDir() && !e.Recursive {
			continue
		}
		above, why := r.unheldAbove(trees[at])
		file := checkpoint.OnlyCopy(trees[at], e.Target, above)
		if file == "" {
			continue
		}
		name, _ := filepath.Rel(trees[at], file)
		verb := map[effect.Kind]string{effect.Delete: "deletes", effect.Write: "overwrites"}[e.Kind]
		discards = append(discards, effect.Effect{
			Kind: effect.Discard, Target: file, Span: e.Span, Command: e.Command,
			Detail: verb + " the only copy of " + name + ", which can't be undone: " + why,
			Advice: "Commit it or copy it first, or tell the user what would be lost and ask them to approve.",
		})
	}
	return discards
}

// unheldAbove returns the size above which a file may not be held, and the reason.
func (r *Ruling) unheldAbove(tree string) (size int64, why string) {
	switch {
	case !r.Policy.Checkpoints.Enabled:
		return 0, "checkpoints are switched off"
	case !r.keepsCheckpoints():
		// Nobody keeps work in a temp folder itself.
		return 1 << 62, ""
	case r.request.isCommand() && r.request.Uncontained:
		return 0, "the command doesn't run through gatekeeper"
	}
	if above, full := checkpoint.Full(r.site.dirs.State, tree); full && above < r.Policy.Checkpoints.MaxFile {
		return above, "the checkpoints have no room left"
	}
	return r.Policy.Checkpoints.MaxFile, "it is larger than checkpoints.max_file"
}

// replacers write a file without regard to what it held.
var replacers = []string{"cp", "mv", "install", "ln", "dd", "truncate", "shred", "tee", "sort", "curl", "wget"}

// destroys reports whether an effect leaves nothing of its target's content. An edit, an append or a move does.
func (r *Ruling) destroys(e effect.Effect) bool {
	switch {
	case e.Kind != effect.Delete && (e.Kind != effect.Write || e.Recursive):
		return false
	case !r.request.isCommand():
		return e.Kind == effect.Delete ||
			slices.ContainsFunc(r.request.Files, func(file File) bool { return file.Replaces })
	case e.Command != nil && slices.ContainsFunc(r.Line.Effects, func(other effect.Effect) bool {
		return other.Command == e.Command && (other.Kind == effect.Discard && other.Target == "" ||
			e.Kind == effect.Delete && other.Kind == effect.Write && isMove(e.Command))
	}):
		return false
	case e.Kind == effect.Delete:
		return true
	}
	if operator := redirectAt(r.Line.Text, e.Span); operator != "" {
		return !strings.HasSuffix(operator, ">>") && operator != "<>"
	}
	return e.Command != nil && len(e.Command.Name) > 0 && slices.Contains(replacers, e.Command.Name[0]) &&
		!slices.ContainsFunc(e.Command.Flags, func(flag effect.Flag) bool {
			return slices.Contains(flag.Names, "--append") || slices.Contains(flag.Names, "--no-clobber") ||
				e.Command.Name[0] == "tee" && slices.Contains(flag.Names, "-a")
		})
}

func isMove(c *effect.Command) bool { return slices.Contains(c.Name, "mv") }

// redirectAt returns the operator of the redirect that a span is, or is the target of.
func redirectAt(text string, span effect.Span) string {
	if span.Start > span.End || span.End > len(text) {
		return ""
	}
	own := strings.TrimLeft(text[span.Start:span.End], "0123456789")
	operator := own[:len(own)-len(strings.TrimLeft(own, "<>&|"))]
	if operator == "" {
		before := strings.TrimRight(text[:span.Start], " \t")
		operator = before[len(strings.TrimRight(before, "<>&|")):]
	}
	if !strings.Contains(operator, ">") {
		return ""
	}
	return operator
}
