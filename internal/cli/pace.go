package cli

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// garbageAllowed is about how much garbage the daemon lets gather between collections.
const garbageAllowed = 10 << 20

// pace is the percentage that was set last.
var pace atomic.Int64

// paceCollector sets the collector's pace anew after each collection. The live heap is small as a rule, and the default
// pace would collect all the time under load. With the mirror of a large workspace it would double the memory.
func paceCollector(struct{}) {
	// Package runtime/metrics would add a sixth of a millisecond to every start of the binary.
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	live := heap.NextGC * 100 / uint64(100+pace.Load())
	pace.Store(int64(min(max(100*garbageAllowed/max(min(live, heap.HeapAlloc), 1), 15), 300)))
	debug.SetGCPercent(int(pace.Load()))
	runtime.AddCleanup(new([32]byte), paceCollector, struct{}{})
}
