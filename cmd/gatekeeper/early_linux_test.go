package main

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

func TestDaemonIsAskedBeforeTheBinaryIsInitialised(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	bed.Env = append(bed.Env, "GODEBUG=inittrace=1")
	if trace := bed.Gatekeeper("version").Stderr; !strings.Contains(trace, "init reflect ") {
		t.Fatalf("the trace no longer shows reflect:\n%s", trace)
	}
	for _, args := range [][]string{{"run", "--", "true"}, {"hook", "claude-code"}} {
		if trace := bed.Gatekeeper(args...).Stderr; strings.Contains(trace, "init reflect ") {
			t.Errorf("%s: something that package early imports needs fmt, reflect or strings, or no daemon answered:\n%s", args[0], trace)
		}
	}
}
