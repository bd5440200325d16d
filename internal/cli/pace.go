package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbageAllowed is about how much garbage the daemon lets gather between collections.
const garbageAllowed = 10 << 20

// paceCollector sets the collector's pace anew after each collection. The live heap is small as a rule, and the default
// pace would collect all the time under load. With the mirror of a large workspace it would double the memory.
func paceCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*garbageAllowed/max(live[0].Value.Uint64(), 1), 15), 300)))
	runtime.AddCleanup(new([32]byte), paceCollector, struct{}{})
}
