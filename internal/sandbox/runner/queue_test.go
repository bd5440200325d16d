package runner

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

func TestQueue(t *testing.T) {
	for key, rules := range map[string]sandbox.Queue{
		"limits.concurrency": {Concurrency: 1}, "limits.total_memory": {MemoryBudget: 50}, "limits.memory_pressure": {MemoryPressure: 50},
	} {
		synctest.Test(t, func(t *testing.T) {
			var load atomic.Int64
			load.Store(60)
			l := &line{memory: load.Load, pressure: func() float64 { return float64(load.Load()) }}
			if err := l.enter(t.Context(), rules, func(string) { t.Error("the only command had to wait") }, nil); err != nil {
				t.Fatal(err)
			}

			impatient, giveUp := context.WithTimeout(t.Context(), time.Minute)
			defer giveUp()
			var reasons []string
			err := l.enter(impatient, rules, func(reason string) { reasons = append(reasons, reason) }, nil)
			if !errors.Is(err, context.DeadlineExceeded) || len(reasons) != 1 || !strings.Contains(reasons[0], key) {
				t.Errorf("%s: %v, for the reasons %q", key, err, reasons)
			}

			signals := make(chan os.Signal, 1)
			signals <- os.Interrupt
			if result, err := turnedAway(l.enter(t.Context(), rules, nil, signals)); result.ExitCode != 130 || err != nil {
				t.Errorf("%s: an interrupted command got %+v, %v", key, result, err)
			}

			order := make(chan int, 3)
			for i := range 3 {
				go func() { _ = l.enter(t.Context(), rules, nil, nil); order <- i }()
				synctest.Wait()
			}
			if err := l.enter(t.Context(), sandbox.Queue{}, func(string) { t.Error("a caller with no limits had to wait") }, nil); err != nil {
				t.Fatal(err)
			}
			l.leave()
			for want := range 2 {
				if l.leave(); <-order != want {
					t.Errorf("%s: command %d lost its place", key, want)
				}
			}
			if load.Store(0); rules.Concurrency > 0 {
				l.leave()
			}
			<-order
		})
	}
}

func TestPatienceCoversTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l line
		plan := sandbox.Plan{Queue: sandbox.Queue{Concurrency: 1}, Limits: sandbox.Limits{Timeout: time.Hour, Patience: time.Minute}}
		first, _ := l.await(t.Context(), &sandbox.Command{Plan: plan})
		_, err := l.await(t.Context(), &sandbox.Command{Plan: plan})
		if result, _ := turnedAway(err); result.ExitCode != sandbox.ExitTimedOut || !strings.Contains(result.Exceeded.Message, "1m0s; --timeout") {
			t.Errorf("a command that never got its turn: %+v", result)
		}
		time.AfterFunc(40*time.Second, first.leave)
		late := &sandbox.Command{Plan: plan}
		if _, err := l.await(t.Context(), late); err != nil || late.Limits.Timeout != 20*time.Second {
			t.Errorf("after 40 s of a minute, %v are left: %v", late.Limits.Timeout, err)
		}
	})
}
