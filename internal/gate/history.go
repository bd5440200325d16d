package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies"
)

// History answers a person's history, diff or undo. Confirm puts a question to them.
func (g *Gate) History(
	ctx context.Context, env []string, query view.Query, out io.Writer, confirm func(string) (bool, error),
) (err error) {
	defer settle(env, &err)
	ruling, err := g.locateHistory(env, query.Dir)
	if err != nil {
		return err
	}
	viewer := view.Viewer{Out: out, Confirm: confirm}
	viewer.By = checkpoint.Step{Verdict: effect.Allow, Command: undoLine(query)}
	viewer.Undone = func(step int64) {
		entry := auditlog.Record{Event: auditlog.Control, Tool: "undo", Command: undoLine(query), Verdict: effect.Allow}
		entry.Workspace, entry.Step = ruling.Workspace, step
		// The files are restored whatever becomes of the record, and the history has the step.
		_, _ = g.AuditLog(ruling.site.dirs.State).Append(entry, ruling.privacy())
	}
	return g.answer(ctx, ruling, ruling.Workspace, query, viewer)
}

// HistoryWorkspace returns the workspace whose history the commands work on in a directory, and its settings.
func (g *Gate) HistoryWorkspace(env []string, dir string) (workspace string, _ policies.Checkpoints, err error) {
	defer settle(env, &err)
	ruling, err := g.locateHistory(env, dir)
	if err != nil {
		return "", policies.Checkpoints{}, err
	}
	return ruling.Workspace, ruling.Policy.Checkpoints, nil
}

// locateHistory finds a workspace by its store, since its .git may be what has to be restored. Of the stores from
// dir up to the workspace that git would find, or else the nearest above that, it takes the one that was last used.
func (g *Gate) locateHistory(env []string, dir string) (*Ruling, error) {
	ruling, err := g.locate(Request{Dir: dir, Env: env})
	if err != nil {
		return nil, err
	}
	var found string
	var latest time.Time
	for above := ruling.request.Dir; above != "/"; above = filepath.Dir(above) {
		if used := checkpoint.LastUsed(ruling.site.dirs.State, above); used.After(latest) {
			found, latest = above, used
		}
		if found != "" && beneath.Is(ruling.Workspace, above) {
			break
		}
	}
	if found != "" && found != ruling.Workspace {
		if ruling, err = g.locate(Request{Dir: dir, Env: env, Workspace: found}); err == nil {
			ruling.Workspace = found
		}
	}
	return ruling, err
}

func undoLine(query view.Query) string {
	words := []string{"gatekeeper", "undo"}
	if query.Onwards {
		words = append(words, "--to")
	}
	if query.Step != 0 {
		words = append(words, strconv.FormatInt(query.Step, 10))
	}
	if len(query.Operands) > 0 {
		words = append(append(words, "--"), query.Operands...)
	}
	return strings.Join(words, " ")
}

func (g *Gate) answer(ctx context.Context, r *Ruling, tree string, query view.Query, viewer view.Viewer) (err error) {
	switch exists := checkpoint.Exists(r.site.dirs.State, tree); {
	case !r.Policy.Checkpoints.Enabled:
		return errors.New("checkpoints are switched off: the policy has checkpoints.enabled = false")
	case !r.keepsCheckpoints():
		return errors.New("this is no workspace, so it has no history: go to the project's folder")
	case !exists && query.Command == view.History:
		if !query.JSON {
			_, err = io.WriteString(viewer.Out, "No steps yet.\n")
		}
		return err
	case !exists:
		return errors.New("no command has changed " + tree + " through gatekeeper, so there is no step")
	}
	query.Paths = nil
	for _, operand := range query.Operands {
		path, err := pathguard.ResolveParent(query.Dir, operand)
		if err != nil {
			return err
		}
		if repo := gitrepo.At(tree); !beneath.Is(path, tree) && (repo == nil || !beneath.Is(path, repo.CommonDir)) {
			return errors.New(operand + " is outside the workspace " + tree)
		}
		query.Paths = append(query.Paths, path)
	}
	store, release := g.openStore(r, tree)
	defer release()
	viewer.Store, viewer.Redactor = store.Store, g.redactorFor(r.site, r.site.paths.Layout())
	viewer.Excuse = g.watch(r.Workspace).Excuse
	viewer.By.Command = viewer.Redactor.String(viewer.By.Command)
	viewer.Secret = func(path string) bool {
		read := effect.Effect{Kind: effect.Read, Target: path, Zone: r.site.paths.Classify(effect.Read, path, false)}
		return read.Zone == effect.Secret ||
			r.Policy.Decide(effect.Line{Effects: []effect.Effect{read}}, true).Verdict != effect.Allow
	}
	viewer.Protected = func(path string) bool {
		zone := r.site.paths.Classify(effect.Write, path, false)
		return (zone == effect.Protected || zone == effect.Control) && !strings.HasSuffix(path, ".sample")
	}
	return viewer.Answer(ctx, query)
}

// calls returns the line's calls of some of gatekeeper's subcommands.
func (r *Ruling) calls(subcommands ...string) []*effect.Command {
	return slices.DeleteFunc(slices.Clone(r.Line.Commands), func(c *effect.Command) bool {
		return len(c.Name) != 2 || c.Name[0] != "gatekeeper" || !slices.Contains(subcommands, c.Name[1])
	})
}

// lendHistory gives a line that calls history, diff or undo a socket on which they are answered, until it ends.
// The line stays in its sandbox, which can't reach the store. If this fails, those commands say so.
func (r *run) lendHistory(ctx context.Context) (giveBack func()) {
	if len(r.ruling.calls(view.History, view.Diff, view.Undo)) == 0 {
		return func() {}
	}
	lent := &lease.Lease{Scratch: r.ruling.site.scratchDir()}
	dir, err := lent.Dir()
	var listener net.Listener
	if err == nil {
		listener, err = net.Listen("unix", dir+"/s")
	}
	if err != nil {
		r.notes = append(r.notes, "the history can't be reached, perhaps for the agent's own sandbox: "+err.Error())
		return lent.Return
	}
	r.spec.Read, r.spec.Sockets = append(r.spec.Read, dir), append(slices.Clip(r.spec.Sockets), dir+"/s")
	r.spec.Env = append(slices.Clip(r.spec.Env), view.SocketVariable+"="+dir+"/s")
	// The hook names gatekeeper by its path, so it need not be on PATH.
	if r.gate.program != "" && os.Symlink(r.gate.program, dir+"/gatekeeper") == nil {
		path := "PATH=" + dir + ":" + cmp.Or(environ.Get(r.spec.Env, "PATH"), "/usr/bin:/bin")
		isPath := func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }
		r.spec.Env = append(slices.DeleteFunc(r.spec.Env, isPath), path)
	}
	ctx, cancel := context.WithCancel(ctx)
	undos := &approvedUndos{left: r.ruling.calls(view.Undo)}
	answer := func(query view.Query, out io.Writer) error { return r.answerCommand(ctx, query, out, undos) }
	var serving sync.WaitGroup
	serving.Go(func() {
		for slots := make(chan struct{}, 4); ; {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			slots <- struct{}{}
			serving.Go(func() {
				view.Serve(conn, answer)
				<-slots
			})
		}
	})
	return func() {
		listener.Close()
		cancel()
		serving.Wait()
		lent.Return()
	}
}

func (r *run) answerCommand(ctx context.Context, query view.Query, out io.Writer, undos *approvedUndos) (err error) {
	ruling := r.ruling
	defer settle(ruling.request.Env, &err)
	if query.Command == view.Undo && !query.DryRun && !undos.take(query) {
		return errors.New("this undo is not the one that was approved: give it as a command of its own")
	}
	tree := ruling.Workspace
	if !filepath.IsAbs(query.Dir) {
		query.Dir = ruling.request.Dir
	}
	trees := ruling.worktrees()
	if at := slices.IndexFunc(trees, func(other string) bool { return beneath.Is(query.Dir, other) }); at > 0 {
		tree = trees[at]
	}
	by := ruling.describeStep(ruling.Mask)
	by.Command = undoLine(query)
	return r.gate.answer(ctx, ruling, tree, query, view.Viewer{Out: out, By: by})
}

// approvedUndos holds the calls of undo that were judged. Each is good for one undo, with the arguments that it has,
// since other code in the same line can reach the socket too.
type approvedUndos struct {
	mu   sync.Mutex
	left []*effect.Command
}

func (a *approvedUndos) take(query view.Query) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := slices.IndexFunc(a.left, func(c *effect.Command) bool { return asksFor(c, query) })
	if at >= 0 {
		a.left = slices.Delete(a.left, at, at+1)
	}
	return at >= 0
}

func asksFor(c *effect.Command, query view.Query) bool {
	arguments, onwards := slices.Clone(c.Operands), false
	for _, flag := range c.Flags {
		if slices.Contains(flag.Names, "--dry-run") {
			return false
		} else if slices.Contains(flag.Names, "--to") && flag.Value != nil {
			arguments, onwards = slices.Insert(arguments, 0, *flag.Value), true
		}
	}
	given := query.Operands
	if query.Step != 0 {
		given = slices.Insert(slices.Clone(given), 0, strconv.FormatInt(query.Step, 10))
	}
	for i, argument := range arguments {
		if argument.Unknown || strings.ContainsAny(argument.Text, "*?[") {
			return true // whoever approved saw that the rest is open
		} else if i >= len(given) || argument.Text != given[i] {
			return false
		}
	}
	return len(arguments) == len(given) && onwards == query.Onwards
}
