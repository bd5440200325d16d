package allowlist_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

var corpus = flag.String("corpus", "", `a JSON Lines file of {"command"} to time in place of the specs' examples`)

func corpusLines(b *testing.B, j *judge.Judge) (lines []string) {
	if *corpus == "" {
		examples, err := j.Policy.Specs().Examples()
		if err != nil {
			b.Fatal(err)
		}
		for _, some := range examples {
			lines = append(lines, some...)
		}
		return lines
	}
	data, err := os.ReadFile(*corpus)
	if err != nil {
		b.Fatal(err)
	}
	places := strings.NewReplacer("/WORKSPACE", j.Workspace, "/HOMEDIR", j.Home)
	for row := range bytes.Lines(data) {
		var request struct{ Command string }
		if err := json.Unmarshal(row, &request); err != nil {
			b.Fatal(err)
		}
		lines = append(lines, places.Replace(request.Command))
	}
	return lines
}

// BenchmarkDecision times each line from text to verdict, warm.
func BenchmarkDecision(b *testing.B) {
	j := judge.New(b, nil)
	lines := corpusLines(b, j)
	for _, line := range lines {
		j.Decide(line)
	}
	var times []time.Duration
	for b.Loop() {
		for _, line := range lines {
			start := time.Now()
			j.Decide(line)
			times = append(times, time.Since(start))
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1e6, "µs-median")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e6, "µs-p99")
}

// BenchmarkLength shows that the time per call stays level as a line grows.
func BenchmarkLength(b *testing.B) {
	j := judge.New(b, nil)
	for _, calls := range []int{10, 100, 1000, 4000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			var text strings.Builder
			for i := range calls / 2 {
				fmt.Fprintf(&text, "grep a src/%d | sort > out%d; ", i, i)
			}
			for b.Loop() {
				j.Decide(text.String())
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*calls), "µs/call")
		})
	}
}

// BenchmarkMoves shows the same for moves, each of which is remembered.
func BenchmarkMoves(b *testing.B) {
	j := judge.New(b, nil)
	for _, calls := range []int{40, 400, 4000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			var text strings.Builder
			for i := range calls {
				fmt.Fprintf(&text, "mv a%d b%d; ", i, i)
			}
			for b.Loop() {
				j.Decide(text.String())
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*calls), "µs/call")
		})
	}
}
