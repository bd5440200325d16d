package checkpoint

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

func (b *bed) announce(kind Kind, key string, paths ...string) {
	b.t.Helper()
	start := Start{Step: Step{Kind: kind}, Key: key}
	for _, path := range paths {
		start.Claims = append(start.Claims, b.Path(path))
	}
	_, err := b.Announce(ctx, start)
	must(b.t, err)
}

func (b *bed) finished(key string) {
	b.t.Helper()
	_, _, err := b.Finish(ctx, key)
	must(b.t, err)
}

func TestChangesGoToTheirAuthors(t *testing.T) {
	for _, c := range []struct {
		name, want string
		play       func(*bed)
	}{
		{"between commands", "command a; outside b; command c", func(b *bed) {
			b.run("touch a")
			b.Shell("touch b")
			b.run("touch c")
		}},
		{"two at once", "command slow (overlapped); command README.md quick (overlapped)", func(b *bed) {
			slow := b.begin(Start{})
			quick := b.begin(Start{Claims: []string{b.Path("README.md")}})
			b.Shell("rm README.md; touch slow")
			b.end(slow)
			b.Shell("touch quick")
			b.end(quick)
		}},
		{"beside a server", "command (overlapped); outside mine (overlapped); command a (overlapped)", func(b *bed) {
			b.begin(Start{Background: true})
			b.Shell("touch mine")
			b.run("touch a")
		}},
		{"the process died", "command a (unfinished); command b", func(b *bed) {
			other := b.another(false)
			_, err := other.Begin(ctx, Start{Step: Step{Kind: Command}})
			must(b.t, err)
			b.Shell("touch a")
			other.Close()
			b.run("touch b")
		}},
		{"a tool before the first copy", "tool README.md new new/file", func(b *bed) {
			b.announce(Tool, "k", "README.md", "new/file")
			b.Shell("echo x > README.md; mkdir new; touch new/file")
			b.finished("k")
		}},
		{"a tool with no hook after it", "command; tool a (unfinished); outside mine; command b", func(b *bed) {
			b.run("true")
			b.announce(Tool, "k", "a")
			b.Shell("touch a mine")
			b.run("touch b")
		}},
		{"a tool that was not approved", "command b; outside a", func(b *bed) {
			b.announce(Tool, "k", "a")
			b.run("touch b")
			b.Shell("touch a")
		}},
		{"the user edits a tool's file much later", "outside README.md", func(b *bed) {
			b.announce(Tool, "k", "README.md")
			step := b.announced("k")
			step.Time = step.Time.Add(-time.Minute)
			b.Shell("echo mine > README.md")
		}},
		{"a tool that deletes a folder", "tool src src/a.txt src/b.txt", func(b *bed) {
			b.announce(Tool, "k", "src")
			b.Shell("rm -r src")
			b.finished("k")
		}},
		{"an announced command that runs here", "outside mine; command a", func(b *bed) {
			b.announce(Command, "k")
			b.Shell("touch mine")
			id := b.begin(Start{Key: "k"})
			b.Shell("touch a")
			b.end(id)
		}},
		{"an announced command that is shut out", "command a (unfinished); command b", func(b *bed) {
			b.announce(Command, "1")
			b.Shell("touch a")
			b.announce(Command, "2")
			b.Shell("touch b")
			b.finished("2")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, project, func(t *testing.T, b *bed) {
				c.play(b)
				equal(t, b.steps(), c.want)
			})
		})
	}
}

func TestManyProcessesShareAStore(t *testing.T) {
	b := newBed(t, false, nil)
	before := b.picture()
	var writers sync.WaitGroup
	for writer := range 4 {
		store := b.another(writer%2 == 0)
		writers.Go(func() {
			for i := range 15 {
				path := b.Path(fmt.Sprint("file", writer))
				id, err := store.Begin(ctx, Start{Step: Step{Kind: Command}, Claims: []string{path}})
				if err == nil {
					err = os.WriteFile(path, fmt.Append(nil, i), 0o644)
				}
				if err == nil {
					_, err = store.End(ctx, id, Outcome{})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	steps := b.history().Steps
	for _, step := range steps {
		if changes := step.Changes(); len(steps) != 60 || len(changes) != 1 {
			t.Fatalf("of %d steps, %d has the changes %v", len(steps), step.ID, changes)
		}
	}
	b.undo(Selection{Step: 1, Onwards: true})
	b.expectPicture(before)
}
