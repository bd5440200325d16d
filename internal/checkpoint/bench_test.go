package checkpoint

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// BenchmarkCheckpoint times one checkpoint of three changed files: in a process that watches the workspace, and in
// one that has to open the store and walk. The latter is set against `git status`, run in turn with it.
func BenchmarkCheckpoint(b *testing.B) {
	for _, files := range []int{300, 10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			name := func(i int) string { return fmt.Sprintf("p%d/d%d/f%d.go", i/400, i/20, i) }
			text := func(i int) string {
				return strings.Repeat(fmt.Sprintf("var name%d = \"some text of a file\"\n", i), 60)
			}
			bed := &bed{Bed: testbed.New(b, nil), t: b}
			for i := range files {
				bed.Write(name(i), text(i))
			}
			bed.Shell("git config gc.auto 0; git add -A; git commit -qm all; git gc -q; sleep 1; git status")
			edits := files
			edit := func() {
				for range 3 {
					edits++
					bed.Write(name(edits*7919%files), text(edits))
				}
			}
			timed := func(times *[]float64, work func()) {
				start := time.Now()
				work()
				*times = append(*times, float64(time.Since(start))/1e6)
			}
			median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

			var first []float64
			heap := heapInUse()
			bed.Store = bed.another(true)
			timed(&first, func() { must(b, bed.Hold(ctx)) })
			heap, size := heapInUse()-heap, bed.size()
			b.Run("daemon", func(b *testing.B) {
				var before, after []float64
				for b.Loop() {
					var id int64
					timed(&before, func() { id = bed.begin(Start{}) })
					edit()
					timed(&after, func() { bed.end(id) })
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(before), "ms-before")
				b.ReportMetric(median(after), "ms-after")
				b.ReportMetric(first[0], "ms-first-copy")
				b.ReportMetric(heap, "MB-heap")
				b.ReportMetric(float64(size)/1e6, "MB-stored")
			})
			bed.Close()
			b.Run("no-daemon", func(b *testing.B) {
				var ours, gits []float64
				for b.Loop() {
					edit()
					timed(&ours, func() {
						store := Open(bed.options.withoutWatch(), settings)
						must(b, store.Hold(ctx))
						store.Close()
					})
					status := exec.Command("git", "status", "--short")
					status.Dir, status.Env = bed.Bed.Workspace, bed.Env
					timed(&gits, func() { must(b, status.Run()) })
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(ours), "ms")
				b.ReportMetric(median(ours)/median(gits), "x-git-status")
			})
		})
	}
}

func (o Options) withoutWatch() Options {
	o.Watch = false
	return o
}

func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
