package pathguard

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func forgetTrees() {
	keptTrees.Lock()
	defer keptTrees.Unlock()
	for _, t := range keptTrees.list {
		t.close()
	}
	keptTrees.list = nil
}

func largeBed(t testing.TB, folders int, files map[string]string) *testbed.Bed {
	bed := testbed.New(t, files)
	bed.Shell(fmt.Sprintf("seq -f a/%%g %d | xargs mkdir -p; sleep 0.05", folders))
	t.Cleanup(forgetTrees)
	return bed
}

func TestSearchFollowsEveryChange(t *testing.T) {
	for _, resident := range []bool{true, false} {
		bed := largeBed(t, 600, nil)
		guard := guardOf(t, bed, Config{})
		guard.resident = resident
		random := rand.New(rand.NewPCG(1, 2))
		somewhere := func() string {
			return fmt.Sprint("a/", 1+random.IntN(3), []string{"", "/x", "/x/y", "/z"}[random.IntN(4)])
		}
		for step := range 80 {
			for range 1 + random.IntN(3) {
				switch dir := bed.Path(somewhere()); random.IntN(5) {
				case 0:
					_ = os.RemoveAll(dir)
				case 1:
					_ = os.Rename(dir, bed.Path(somewhere()))
				case 2:
					_ = os.Remove(dir + "/.env")
				default:
					bed.Write(somewhere()+"/.env", "")
				}
			}
			var want []string
			for _, dir := range []string{"a/1", "a/2", "a/3"} {
				_ = filepath.WalkDir(bed.Path(dir), func(path string, _ os.DirEntry, _ error) error {
					if filepath.Base(path) == ".env" {
						want = append(want, path)
					}
					return nil
				})
			}
			if !resident {
				forgetTrees() // as a new process would
			}
			if got := guard.Layout(); got.Partial || !slices.Equal(got.Secrets, outermost(want)) {
				t.Fatalf("resident = %v, step %d: got %q (%s), want %q", resident, step, got.Secrets, got.PartialReason, want)
			}
		}
		kept := keptTree(bed.Workspace, guard.nameFilter())
		if kept.reread > 100 || runtime.GOOS == "linux" && resident != (kept.watcher != nil) {
			t.Errorf("resident = %v: %d folders were read again, and the watcher is %v", resident, kept.reread, kept.watcher)
		}
	}
}

func TestAWatchedSearchNoticesAnotherTreeInItsPlace(t *testing.T) {
	bed := testbed.New(t, nil)
	t.Cleanup(forgetTrees)
	bed.Shell("mkdir -p ~/above/tree/{1..600}")
	guard, err := New(Config{Workspace: bed.Path("~/above/tree"), Env: bed.Env, Resident: true})
	if err != nil {
		t.Fatal(err)
	}
	for step, script := range []string{"mv ~/above ~/old", "mv ~/above/tree ~/older", "rm -r ~/above/tree"} {
		guard.Layout()
		guard.Layout()
		secret := fmt.Sprintf("~/above/tree/%d/.env", step+1)
		bed.Shell(script + "; mkdir -p ~/above/tree/{1..600}; touch " + secret)
		if got := guard.Layout().Secrets; !slices.Equal(got, []string{bed.Path(secret)}) {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestSearchEntersOnlyTheProjectsOwnFolders(t *testing.T) {
	bed := testbed.New(t, map[string]string{"apps/vendor/main.js": "", "go/vendor/modules.txt": "", "src/target/x.c": ""})
	for _, dir := range []string{"apps/vendor", "go/vendor", "src/target/deep", "target", "node_modules/x"} {
		bed.Write(dir+"/.env", "")
	}
	want := []string{bed.Path("apps/vendor/.env"), bed.Path("src/target/deep/.env")}
	if got := guardOf(t, bed, Config{}).Layout().Secrets; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestASearchOutOfTimeSaysSoAndUsesTheIndex(t *testing.T) {
	bed := largeBed(t, 1100, map[string]string{"a/1/b/c/.env": "", "a/2/b/.claude/settings.json": ""})
	guard := guardOf(t, bed, Config{})
	guard.searchTime = 0
	got := guard.Layout()
	if !got.Partial || !strings.Contains(got.PartialReason, "time ran out") ||
		!slices.Contains(got.Secrets, bed.Path("a/1/b/c/.env")) ||
		!slices.Contains(got.Protected, bed.Path("a/2/b/.claude/settings.json")) {
		t.Errorf("got %q, with the secrets %q", got.PartialReason, got.Secrets)
	}
	if guard.searchTime = searchTime; guard.Layout().Partial {
		t.Error("the next search is partial too")
	}
}

func TestADamagedSavedTreeIsIgnored(t *testing.T) {
	bed := largeBed(t, 600, map[string]string{"a/9/.env": ""})
	guard := guardOf(t, bed, Config{})
	guard.Layout()
	forgetTrees()
	bed.Shell(`LC_ALL=C sed -i.old s/\\.env/.enx/ ~/.local/state/gatekeeper/trees/*`)
	if got := guard.Layout().Secrets; !slices.Equal(got, []string{bed.Path("a/9/.env")}) {
		t.Errorf("got %q", got)
	}
}

func FuzzDecodeFolders(f *testing.F) {
	sample := &tree{folders: map[string]*folder{"/a": {"stamp", []listingEntry{{".env", os.ModeSymlink}}, []string{"b"}}}}
	f.Add(string(sample.encode(nil)))
	f.Fuzz(func(t *testing.T, data string) {
		first := &tree{folders: decodeFolders("", data)}
		again := decodeFolders("", string(first.encode(nil)))
		if first.folders != nil && !reflect.DeepEqual(again, first.folders) {
			t.Errorf("got %v, and then %v", first.folders, again)
		}
	})
}

func BenchmarkLayoutOfLargeTrees(b *testing.B) {
	for _, folders := range []int{600, 20_000} {
		bed := largeBed(b, folders, nil)
		for _, resident := range []bool{true, false} {
			b.Run(fmt.Sprintf("folders=%d/resident=%v", folders, resident), func(b *testing.B) {
				guard := guardOf(b, bed, Config{})
				guard.resident = resident
				guard.Layout()
				guard.Layout()
				for b.Loop() {
					if !resident {
						forgetTrees()
					}
					guard.Layout()
				}
			})
		}
	}
}
