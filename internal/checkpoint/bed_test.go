package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

var (
	ctx      = context.Background()
	settings = Settings{Retention: 7 * 24 * time.Hour, Size: 2e9, MaxFile: 100e6}
)

// A bed is a git workspace and its store.
type bed struct {
	*testbed.Bed
	*Store
	t testing.TB
}

func newBed(t testing.TB, watch bool, files map[string]string) *bed {
	b := &bed{Bed: testbed.New(t, files), t: t}
	b.Store = b.another(watch)
	return b
}

// another opens the store as a second process would.
func (b *bed) another(watch bool) *Store {
	s := Open(Options{State: b.Path("~/state"), Workspace: b.Bed.Workspace, Watch: watch}, settings)
	b.t.Cleanup(s.Close)
	return s
}

// bothWays runs a test with a walk for each capture, and with the kernel's reports.
func bothWays(t *testing.T, files map[string]string, test func(*testing.T, *bed)) {
	for name, watch := range map[string]bool{"walk": false, "watch": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newBed(t, watch, files))
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bed) begin(start Start) int64 {
	b.t.Helper()
	start.Kind = Command
	id, err := b.Begin(ctx, start)
	must(b.t, err)
	return id
}

func (b *bed) end(id int64) Loss {
	b.t.Helper()
	loss, err := b.End(ctx, id, Outcome{})
	must(b.t, err)
	return loss
}

// run makes a script a step.
func (b *bed) run(script string) int64 {
	b.t.Helper()
	id := b.begin(Start{Step: Step{Command: script}})
	b.Shell(script)
	b.end(id)
	return id
}

func (b *bed) undo(selection Selection) *Plan {
	b.t.Helper()
	plan, err := b.Undo(ctx, Request{Selection: selection}, nil)
	must(b.t, err)
	return plan
}

func (b *bed) history() *History {
	b.t.Helper()
	history, err := b.History(ctx)
	must(b.t, err)
	return history
}

// steps lists the history, oldest first, without git's files.
func (b *bed) steps() string {
	b.t.Helper()
	var lines []string
	for _, step := range b.history().Steps {
		line := string(step.Kind)
		for _, c := range step.Changes() {
			if !c.InGit() {
				line += " " + c.Path
			}
		}
		if step.Overlapped {
			line += " (overlapped)"
		}
		if step.Unfinished {
			line += " (unfinished)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func (b *bed) expect(script, want string) {
	b.t.Helper()
	equal(b.t, strings.TrimSpace(b.Shell(script)), want)
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

func spared(plan *Plan) string {
	var paths []string
	for _, s := range plan.Spared {
		if !inGit(s.Path) || strings.Contains(s.Path, ".git/refs/") {
			paths = append(paths, s.Path)
		}
	}
	return strings.Join(paths, " ")
}

// A picture is every path's mode and content, but for git's objects, which an undo only adds to.
type picture map[string]string

func (b *bed) picture() picture {
	b.t.Helper()
	p := picture{}
	must(b.t, filepath.WalkDir(b.Bed.Workspace, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(path, "/objects") && strings.Contains(path, "/.git/") {
			return cmp.Or(err, fs.SkipDir)
		}
		info, err := entry.Info()
		var content []byte
		switch {
		case err != nil:
			return err
		case info.Mode().IsRegular():
			content, err = os.ReadFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(path)
			content = []byte(target)
		}
		p[path[len(b.Bed.Workspace):]] = fmt.Sprintf("%v %.6x", info.Mode(), sha256.Sum256(content))
		return err
	}))
	return p
}

func (b *bed) expectPicture(want picture) {
	b.t.Helper()
	got, all := b.picture(), maps.Clone(want)
	maps.Copy(all, got)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if got[path] != want[path] {
			b.t.Errorf("%q is %q, want %q", path, got[path], want[path])
		}
	}
	if b.t.Failed() {
		b.t.FailNow()
	}
}
