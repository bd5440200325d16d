package main

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// BenchmarkRedactAgainstMD5 compares the CPU time of whole processes, run in turns on 40 MB of Go's source.
func BenchmarkRedactAgainstMD5(b *testing.B) {
	testbed.NeedPrograms(b, "md5sum", "go")
	bed := clitest.NewBed(b, nil)
	bed.Env = append(bed.Env, "DEPLOY_TOKEN=plum-7-orchard")
	bed.Shell(`find "$(go env GOROOT)/src/" -name '*.go' ! -name '*_test.go' ! -path '*/testdata/*' | sort | xargs cat 2>/dev/null | head -c 40000000 > ~/source`)
	timed := func(cmd *exec.Cmd) float64 {
		source, err := os.Open(bed.Path("~/source"))
		if err != nil {
			b.Fatal(err)
		}
		defer source.Close()
		cmd.Stdin = source
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, timed(bed.Command("redact"))/timed(exec.Command("md5sum")))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "×md5sum")
}
