package treewatch

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func watch(t *testing.T, root string, interest Interest) *Reader {
	t.Helper()
	r := Watch(root, interest)
	t.Cleanup(r.Close)
	if !r.Changes().All {
		t.Fatal("the first answer must be All")
	}
	return r
}

func expect(t *testing.T, r *Reader, want map[string]Kind) {
	t.Helper()
	if got := r.Changes(); got.All || !maps.Equal(got.Paths, want) {
		t.Fatalf("got %+v, want %v", got, want)
	}
}

func TestEachReaderHearsWhatItAskedFor(t *testing.T) {
	root := t.TempDir()
	must(t, os.MkdirAll(root+"/build/deep", 0o755))
	must(t, os.WriteFile(root+"/old", nil, 0o644))
	skipped := "build"
	content := watch(t, root, Interest{Content: true, Skip: func(folder string) bool { return folder == skipped }})
	names := watch(t, root, Interest{})

	must(t, os.WriteFile(root+"/old", []byte("x"), 0o644))
	must(t, os.WriteFile(root+"/build/deep/.env", nil, 0o644))
	must(t, os.Chmod(root, 0o750))
	expect(t, content, map[string]Kind{"old": Written, ".": Touched})
	expect(t, content, nil)
	expect(t, names, map[string]Kind{"build/deep/.env": Named})

	skipped = ""
	content.Reconsider()
	if !content.Changes().All {
		t.Fatal("Reconsider must lead to All")
	}
	must(t, os.Chmod(root+"/build/deep/.env", 0o600))
	expect(t, content, map[string]Kind{"build/deep/.env": Touched})
	expect(t, names, nil)
}

func TestAnswersAllWhenEventsWereLost(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, string, *Reader){
		"overflow": func(t *testing.T, root string, r *Reader) {
			r.tree.mu.Lock() // holds back the background reads
			defer r.tree.mu.Unlock()
			text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
			must(t, err)
			var limit int
			_, err = fmt.Sscan(string(text), &limit)
			must(t, err)
			must(t, os.WriteFile(root+"/a", nil, 0o644))
			for range limit/2 + 1 {
				must(t, os.Chmod(root+"/a", 0o644))
				must(t, os.Chmod(root, 0o755))
			}
		},
		"parent replaced": func(t *testing.T, root string, _ *Reader) {
			must(t, os.Rename(filepath.Dir(root), filepath.Dir(root)+".old"))
			must(t, os.MkdirAll(root, 0o755))
		},
		"root replaced": func(t *testing.T, root string, _ *Reader) {
			must(t, os.Remove(root))
			must(t, os.Mkdir(root, 0o755))
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir() + "/parent/root"
			must(t, os.MkdirAll(root, 0o755))
			r := watch(t, root, Interest{Content: true})
			lose(t, root, r)
			if got := r.Changes(); !got.All {
				t.Fatalf("got %+v, want All", got)
			}
			must(t, os.Mkdir(root+"/after", 0o755))
			expect(t, r, map[string]Kind{"after": Named})
		})
	}
}

func TestAnswersAllWhileItCannotWatch(t *testing.T) {
	root, limit := t.TempDir(), t.TempDir()+"/limit"
	must(t, os.MkdirAll(root+"/a/b/c", 0o755))
	must(t, os.WriteFile(limit, []byte("4\n"), 0o644))
	defer func(key string) { watchLimitKey = key }(watchLimitKey)
	watchLimitKey = limit
	for _, r := range []*Reader{watch(t, root, Interest{}), watch(t, "/proc/sys/fs/inotify", Interest{}), nil} {
		if got := r.Changes(); !got.All {
			t.Errorf("got %+v, want All", got)
		}
	}
}

// A reader that looks only where it is told to must end up with what a walk finds.
func TestRandomChangesAreAllReported(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	r := watch(t, root, Interest{Content: true})
	look := func(into map[string]string, from string) {
		_ = filepath.WalkDir(filepath.Join(root, from), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && path != root {
				text, _ := os.ReadFile(path)
				into[path[len(root)+1:]] = string(text)
			}
			return nil
		})
	}
	pick := func() string {
		path := root
		for range 1 + random.IntN(3) {
			path += "/" + string(rune('a'+random.IntN(3)))
		}
		return path
	}
	known := map[string]string{}
	for round := range 400 {
		for range random.IntN(8) {
			switch random.IntN(6) {
			case 0, 1:
				_ = os.MkdirAll(pick(), 0o755)
			case 2, 3:
				_ = os.WriteFile(pick(), fmt.Append(nil, round), 0o644)
			case 4:
				_ = os.Rename(pick(), pick())
			case 5:
				_ = os.RemoveAll(pick())
			}
		}
		changes := r.Changes()
		if changes.All {
			t.Fatal("nothing was lost, yet the answer is All")
		}
		for _, changed := range slices.Sorted(maps.Keys(changes.Paths)) {
			maps.DeleteFunc(known, func(path, _ string) bool { return strings.HasPrefix(path+"/", changed+"/") })
			look(known, changed)
		}
		want := map[string]string{}
		if look(want, "."); !maps.Equal(known, want) {
			t.Fatalf("round %d: the reader knows %v, a walk finds %v", round, known, want)
		}
	}
}
