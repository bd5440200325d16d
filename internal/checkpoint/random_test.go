package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// scramble makes a few random changes among a few names, so that they often collide.
func scramble(root string, random *rand.Rand) {
	// No path leads through a link, and no link leads out of the workspace.
	pick := func() string {
		path := root
		for range 1 + random.IntN(3) {
			if info, err := os.Lstat(path); err == nil && !info.IsDir() {
				break
			}
			path += "/" + []string{"a", "b", "-c", "d\n\xff", "a.b"}[random.IntN(5)]
		}
		return path
	}
	for range 1 + random.IntN(6) {
		path := pick()
		info, err := os.Lstat(path)
		isLink := err == nil && info.Mode()&os.ModeSymlink != 0
		switch action := random.IntN(12); {
		case action < 2:
			_ = os.MkdirAll(path, 0o755)
		case action < 6 && !isLink:
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			size := []int{0, 1, 1, 1, 50_000}[random.IntN(5)]
			_ = os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintf("%04d", random.IntN(1e4)), size)), 0o644)
			_ = os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)) // only ctime tells that it has changed
		case action == 6:
			_ = os.Symlink([]string{"a", "b", "missing"}[random.IntN(3)], path)
		case action == 7 && !isLink:
			_ = os.Chmod(path, []os.FileMode{0o700, 0o755, 0o777, 0o750 | os.ModeSticky}[random.IntN(4)])
		case action == 8:
			_ = os.Link(pick(), path)
		case action == 9:
			_ = os.RemoveAll(path)
		default:
			_ = os.Rename(path, pick())
		}
	}
}

// After any sequence of steps, deaths and compactions, undo reaches each earlier state, and its own undo the later one.
func TestRandomStepsCanAllBeUndone(t *testing.T) {
	seeds := uint64(12)
	if os.Getenv("CHECKPOINT_SEEDS") != "" {
		_, _ = fmt.Sscan(os.Getenv("CHECKPOINT_SEEDS"), &seeds)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			b := newBed(t, seed%2 == 0, nil)
			var ids []int64
			var pictures []picture
			for range 40 {
				before := b.picture()
				if len(ids) > 0 && random.IntN(6) == 0 {
					at := random.IntN(len(ids))
					plan := b.undo(Selection{Step: ids[at], Onwards: true})
					if b.expectPicture(pictures[at]); len(plan.Spared)+len(plan.Kept) > 0 {
						t.Fatalf("spared %v and kept %v", plan.Spared, plan.Kept)
					}
					if plan.Step != 0 {
						ids, pictures = append(ids, plan.Step), append(pictures, before)
					}
					continue
				}
				id := b.begin(Start{})
				ids, pictures = append(ids, id), append(pictures, before)
				scramble(b.Bed.Workspace, random)
				switch other := b.another(false); random.IntN(10) {
				case 0:
					b.reopen()
					continue
				case 1:
					must(t, other.locked(ctx, func() error { return other.compact(time.Time{}) }))
				case 2:
					must(t, other.Hold(ctx))
					scramble(b.Bed.Workspace, random)
				}
				b.end(id)
			}
			b.undo(Selection{Step: ids[0], Onwards: true})
			b.expectPicture(pictures[0])
		})
	}
}
