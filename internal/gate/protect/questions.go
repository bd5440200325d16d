package protect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// Questions are what the user must answer before a command runs.
type Questions struct {
	Reasons []effect.Reason

	place      Place
	doubts     []doubt
	unapproved []unapproved
	unaudited  bool
}

// Questions finds the changes that the user has yet to confirm, and the versions
// of protected files that a command committed and that the line's git could check out.
func (w *Watch) Questions(p Place, use GitUse) (Questions, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.check(false)
	q := Questions{place: p}
	if len(use.checkouts) > 0 {
		if err := w.settle(p, nil); err != nil {
			q.unaudited = true
			q.ask("protected-checkout", p.Workspace, use.checkouts[0],
				"gatekeeper can't tell whether earlier commands committed changes to protected files: "+err.Error(),
				"Ask the user to look over the latest commits, and to approve the command.")
		}
	}
	l, err := p.read()
	for _, d := range l.Doubts {
		if d.Workspace == p.Workspace && current(d.Path).sum() != d.Was {
			q.doubts = append(q.doubts, d)
			q.ask("protected-change", d.Path, nil,
				fmt.Sprintf("the protected file %s changed while a command ran that could have changed it", d.Path),
				"Ask the user whether the change is theirs. Approving this command says that it is; else they should put the file back.")
		}
	}
	if len(use.checkouts) > 0 {
		q.addCheckouts(l.Unapproved, use)
	}
	return q, err
}

func (q *Questions) addCheckouts(all []unapproved, use GitUse) {
	here := gitrepo.At(q.place.Workspace)
	for _, u := range all {
		h := &history{place: q.place, repo: here}
		if here == nil || u.Repo != here.CommonDir {
			if h.repo = gitrepo.Open(u.Repo); h.repo == nil || !strings.HasPrefix(u.Repo, q.place.Workspace+"/") {
				continue
			}
		}
		if !slices.ContainsFunc(q.unapproved, u.isSame) && h.reaches(use.revisions(), u.Commit) {
			q.unapproved = append(q.unapproved, u)
			q.ask("protected-checkout", u.Name, use.checkouts[0],
				fmt.Sprintf("git could check out the protected file %s as a sandboxed command committed it, in %.10s", u.Name, u.Commit),
				fmt.Sprintf("Ask the user to look at `git show %.10s -- %s`, and to approve the command.", u.Commit, u.Name))
		}
	}
}

// reaches reports whether a commit is in the history of the revisions, or of any name if there are none.
func (h *history) reaches(revisions []string, commit string) bool {
	args := []string{"rev-list", "--max-count=1", "--ignore-missing", commit, "--not", "--all", "--reflog"}
	if revisions != nil {
		// One at a time, since git gives up on a line for a name such as @{upstream} that means nothing here.
		return slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(revisions))), func(revision string) bool {
			_, err := h.git("", "merge-base", "--is-ancestor", commit, revision)
			return err == nil
		})
	}
	out, err := h.git("", args...)
	return err != nil || out == ""
}

func (q *Questions) ask(rule, target string, c *effect.Command, message, advice string) {
	reason := effect.Reason{Verdict: effect.Ask, Effect: effect.Write, Target: target, Rule: rule, Message: message, Advice: advice}
	if c != nil {
		reason.Command, reason.Words, reason.Span, reason.Chain = c.Text, c.Text, c.Span, c.Chain()
	}
	q.Reasons = append(q.Reasons, reason)
}

// Approve records the user's yes to the reasons that they were shown, so that those don't return.
func (q Questions) Approve(shown []effect.Reason) error {
	if len(q.Reasons) == 0 || slices.ContainsFunc(q.Reasons, func(asked effect.Reason) bool {
		return !slices.ContainsFunc(shown, func(seen effect.Reason) bool { return seen.Message == asked.Message })
	}) {
		return nil
	}
	for _, marker := range q.place.markers(nil) {
		if q.unaudited && q.place.savedHistory(marker) != nil {
			removeIfAbandoned(marker)
		}
	}
	return q.place.update(func(l *ledger) {
		l.Doubts = slices.DeleteFunc(l.Doubts, func(d doubt) bool { return slices.Contains(q.doubts, d) })
		l.Unapproved = slices.DeleteFunc(l.Unapproved, func(u unapproved) bool { return slices.ContainsFunc(q.unapproved, u.isSame) })
	})
}
