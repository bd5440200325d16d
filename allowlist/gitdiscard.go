package allowlist

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

const adviceStash = "Set the changes aside with `git stash`, or ask the user to approve the command."

// gitCheckout tells a branch from a path, as git does.
func (in *invocation) gitCheckout() {
	overwrites := func(file word) {
		in.addDeed("discard", "overwrites uncommitted changes to the files that it names", file)
		in.pending[len(in.pending)-1].advice = adviceStash
	}
	operands := in.operands
	switch {
	case len(operands) == 0, in.given("-b", "-B", "--orphan", "--track", "--detach") && in.dashes < 0:
	case in.dashes >= 0:
		if in.dashes < len(operands) {
			overwrites(operands[in.dashes])
		}
	case len(operands) > 1:
		overwrites(operands[1])
	case in.namesFiles(operands[0]):
		overwrites(operands[0])
	}
}

func (in *invocation) namesFiles(w word) bool {
	name, repo := w.Text, in.gitContext().repo
	if opaque(w) || strings.ContainsAny(name, "*?[") || strings.HasPrefix(name, ":") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/") || path.IsAbs(name) {
		return true
	}
	if hasRef(repo, "refs/heads/"+name) || hasRef(repo, "refs/tags/"+name) {
		return false
	}
	if file, ok := in.resolve(w, false); ok && repo != nil && repo.Tracks(file) {
		return true
	}
	return looksLikeFile(name) && !hasRef(repo, "refs/remotes/origin/"+name) && !hasRef(repo, "refs/remotes/"+name)
}

// looksLikeFile goes by the name, which is all that tells in a directory that is unknown or not there yet.
func looksLikeFile(name string) bool {
	if folder, _, _ := strings.Cut(name, "/"); slices.Contains([]string{"origin", "upstream", "feature", "feat", "fix", "chore", "dependabot", "renovate"}, folder) {
		return false
	}
	base, extension := path.Base(name), strings.TrimPrefix(path.Ext(name), ".")
	if extension == "" {
		return unicode.IsUpper(rune(base[0])) && strings.HasSuffix(base, "file") || base == "LICENSE" || base == "README"
	}
	// Branches and tags end in .x, .1 or .rc1.
	return extension != "x" && unicode.IsLower(rune(extension[0])) && !strings.Contains(extension, "-") && !strings.HasPrefix(extension, "rc") && !strings.HasPrefix(extension, "dev") && !strings.HasPrefix(extension, "post")
}

func hasRef(repo *gitrepo.Repo, ref string) bool {
	if repo == nil {
		return false
	}
	if _, ok := readRegular(path.Join(repo.CommonDir, ref), 1); ok {
		return true
	}
	packed, _ := readRegular(path.Join(repo.CommonDir, "packed-refs"), 64<<20)
	return strings.Contains(packed, " "+ref+"\n")
}

func (in *invocation) gitOverwritesBranch(names []word) {
	for _, name := range names {
		if g := in.gitContext(); opaque(name) || g.unsettled || hasRef(g.repo, "refs/heads/"+name.Text) || g.repo != nil && isDir(path.Join(g.repo.CommonDir, "reftable")) {
			in.raise("-M", "-B", "--force-create", "--force")
			in.addDeed("discard", "overwrites the branch "+in.show(name), name)
		}
	}
}

// gitRestores catches `git show REV:FILE > FILE`, which does what `git restore` does.
func (in *invocation) gitRestores(target word, file string) {
	if name := in.command.Name; len(name) != 2 || name[0] != "git" || name[1] != "show" && name[1] != "cat-file" {
		return
	}
	for _, object := range in.operands {
		shown, g := object.Text[strings.LastIndexByte(object.Text, ':')+1:], in.gitContext()
		if shown != object.Text && g.repo != nil && (file == path.Join(g.root.Text, shown) || file == path.Join(in.dir, shown)) && exists(file) {
			in.emit(effect.Effect{Kind: effect.Discard, Target: file, Detail: "overwrites uncommitted changes to " + file, Advice: adviceStash}, target)
			// A redirect is no part of a rule's match, so the rule for the command must not answer for it.
			in.line.Effects[len(in.line.Effects)-1].Command = new(*in.command)
		}
	}
}

func (in *invocation) gitFetch() {
	for _, refspec := range in.operands[min(1, len(in.operands)):] {
		_, local, stores := strings.Cut(refspec.Text, ":")
		if !stores || !strings.HasPrefix(refspec.Text, "+") && !in.given("--force") {
			continue
		}
		if branch := strings.TrimPrefix(local, "refs/heads/"); strings.Contains(branch, "*") && !strings.HasPrefix(branch, "refs/") {
			in.raise("--force")
			in.addDeed("discard", "overwrites local branches", refspec)
		} else if !strings.HasPrefix(branch, "refs/") {
			in.gitOverwritesBranch([]word{part(refspec, branch)})
		}
	}
}

// listsWork reports whether a call has git list tracked, changed or new files.
func listsWork(call *shellparse.Call) bool {
	return len(call.Args) > 0 && path.Base(call.Args[0].Text) == "git" && slices.ContainsFunc(call.Args[1:], func(w word) bool {
		return slices.Contains([]string{"ls-files", "ls-tree", "status", "diff", "grep"}, w.Text)
	})
}

// holdsHistory reports whether a path is one of git's own records of work. A stale lock is none.
func holdsHistory(file string) bool {
	_, inside, _ := strings.Cut(file, "/.git/")
	first, _, _ := strings.Cut(inside, "/")
	return slices.Contains([]string{"refs", "packed-refs", "reftable", "logs", "objects", "index", "HEAD", "worktrees", "modules"}, first) &&
		!strings.HasSuffix(file, ".lock")
}
