package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// Git doesn't roll back when one file of a checkout can't be written: it leaves
// the work tree half changed. This file keeps protected files from causing that.

func (r *run) runsGit() bool { return slices.ContainsFunc(r.ruling.Line.Commands, isGit) }

func isGit(c *effect.Command) bool { return c != nil && len(c.Name) > 0 && c.Name[0] == "git" }

func removesWorktree(c *effect.Command) bool {
	return c != nil && slices.Equal(c.Name, []string{"git", "worktree", "remove"})
}

func inGitFolder(path string) bool { return strings.Contains(path+"/", "/.git/") }

// allowCheckouts lets a line of known programs finish a checkout, after which the
// protected files are put back.
func (r *run) allowCheckouts() {
	paths := r.ruling.site.paths
	r.spec.Dormant = func(path string) bool {
		return !inGitFolder(path) && paths.Zone(filepath.Dir(path)) == effect.Workspace && paths.Classify(effect.Write, path, false) == effect.Protected
	}
	if !r.spec.Vouched || !r.runsGit() {
		return
	}
	for _, path := range r.spec.Protect {
		if mayCheckOut(path) && paths.Zone(filepath.Dir(path)) == effect.Workspace {
			r.spec.Checkout = append(r.spec.Checkout, path)
		}
	}
	for _, e := range r.ruling.Line.Effects {
		if e.Kind == effect.Write && removesWorktree(e.Command) && r.isOtherWorktree(e.Target) {
			r.spec.Remove = append(r.spec.Remove, e.Target)
		}
	}
}

// mayCheckOut leaves out what git itself would run in the same line, and the
// project's policy. A command could replace the folders here whole in any case.
func mayCheckOut(path string) bool {
	return slices.Contains([]string{".envrc", ".mcp.json"}, filepath.Base(path)) ||
		slices.Contains([]string{".claude", ".codex", ".cursor", ".gemini", ".opencode", ".vscode"}, filepath.Base(filepath.Dir(path)))
}

func (r *run) isOtherWorktree(path string) bool {
	if !filepath.IsAbs(path) || beneath.Is(r.ruling.Workspace, path) {
		return false
	}
	repo := gitrepo.At(path)
	return repo != nil && repo.GitDir != repo.CommonDir
}

// explainCheckout says how to finish what git began. Running the line again would not.
func (r *run) explainCheckout() (notes []string) {
	var paths []string
	for _, change := range r.outcome.Changes {
		if change.Undone {
			paths = append(paths, change.Path)
		}
	}
	for _, stopped := range r.outcome.Refusals {
		if stopped.Kind == sandbox.RefusedWrite {
			paths = append(paths, stopped.Target)
		}
	}
	var askable effect.Grant
	var denied []string
	for _, path := range paths {
		if tracked, _ := gitrepo.Find(filepath.Dir(path)).Lookup(path); !tracked || inGitFolder(path) || !r.runsGit() {
			continue
		}
		switch r.ruling.site.paths.Classify(effect.Write, path, false) {
		case effect.Protected:
			askable.Write = append(askable.Write, path)
		case effect.Control:
			denied = append(denied, path)
		}
	}
	if len(askable.Write)+len(denied) > 0 {
		notes = append(notes, "protected files keep their old content through a checkout, so git may list them as changed; don't commit that")
	}
	if len(askable.Write) > 0 {
		args := client.RunOptions{Extra: askable}.Args()
		args = append(args[:len(args)-1], "git", "restore")
		notes = append(notes, "to take git's version, ask for it with: gatekeeper run "+shellword.Join(append(args, askable.Write...)...))
	}
	if len(denied) > 0 {
		notes = append(notes, fmt.Sprintf("only the user can update %s: ask them to finish this step in a terminal of their own", strings.Join(denied, ", ")))
	}
	return notes
}
