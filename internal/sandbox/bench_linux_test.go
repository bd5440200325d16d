package sandbox_test

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

// BenchmarkOverhead takes turns between a script outside and inside the sandbox,
// and reports the ratio of their medians.
func BenchmarkOverhead(b *testing.B) {
	for _, work := range [][2]string{
		{"launch", "true"},
		{"unpack", "rm -rf include; tar xf include.tar"},
		{"compile", "for i in 1 2 3; do cc -O2 -o a.out main.c && ./a.out; done"},
	} {
		for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Basic} {
			b.Run(work[0]+"/"+string(tier), func(b *testing.B) {
				r := newRig(b, sandbox.Options{Handicap: sandbox.Handicap{NoNamespaces: tier == sandbox.Basic}})
				r.Write("main.c", "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { return rand() < 0; }\n")
				r.Shell("tar cf include.tar -C /usr include/linux")
				var outside, inside []time.Duration
				for b.Loop() {
					start := time.Now()
					cmd := exec.Command("bash", "-c", work[1])
					cmd.Dir, cmd.Env = r.Workspace, r.Env
					if err := cmd.Run(); err != nil {
						b.Fatal(err)
					}
					middle := time.Now()
					r.want(work[1], "")
					outside, inside = append(outside, middle.Sub(start)), append(inside, time.Since(middle))
				}
				b.ReportMetric(float64(median(inside)), "ns/op")
				b.ReportMetric(float64(median(inside))/float64(median(outside)), "x-outside")
			})
		}
	}
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
