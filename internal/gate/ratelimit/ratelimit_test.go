package ratelimit

import (
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// stopped returns a limiter whose clock the test moves.
func stopped(dir string) (*Limiter, *time.Time) {
	l, now := New(dir), new(time.Unix(1e9, 0))
	l.now = func() time.Time { return *now }
	return l, now
}

func TestBucket(t *testing.T) {
	l, now := stopped(t.TempDir())
	limit := Limit{Count: 60, Per: time.Minute, Burst: 2}
	for i, step := range []struct {
		pass        time.Duration
		agent, tool string
		want        time.Duration
	}{
		{0, "a", "shell", 0},
		{0, "a", "shell", 0},
		{0, "a", "shell", time.Second},
		{0, "", "shell", 0},
		{0, "a", "odd name\n", 0},
		{250 * time.Millisecond, "a", "shell", 750 * time.Millisecond},
		{750 * time.Millisecond, "a", "shell", 0},
		{-time.Hour, "a", "shell", time.Second},
		{time.Second, "a", "shell", 0},
		{time.Hour, "a", "shell", 0},
		{0, "a", "shell", 0},
		{0, "a", "shell", time.Second},
	} {
		*now = now.Add(step.pass)
		if got, err := l.Take(step.agent, step.tool, limit); got != step.want || err != nil {
			t.Fatalf("step %d: got %v, %v; want %v", i, got, err, step.want)
		}
	}
	*now = now.Add(time.Second)
	want := []Quota{{Agent: "a", Tool: "shell", Remaining: 1, Burst: 2, PerMinute: 60}}
	if got, err := l.Quotas(); !reflect.DeepEqual(got, want) || err != nil {
		t.Errorf("quotas %+v, %v; want %+v", got, err, want)
	}
}

func TestLimitersShareTheirBuckets(t *testing.T) {
	dir := t.TempDir() + "/new"
	var passed atomic.Int64
	var group sync.WaitGroup
	for range 10 {
		l, _ := stopped(dir)
		group.Go(func() {
			for range 20 {
				if wait, err := l.Take("a", "shell", Limit{Count: 75, Per: time.Hour}); err != nil {
					t.Error(err)
				} else if wait == 0 {
					passed.Add(1)
				}
			}
		})
	}
	group.Wait()
	if passed.Load() != 75 {
		t.Errorf("%d calls passed, want 75", passed.Load())
	}
}

func TestOffTouchesNoFile(t *testing.T) {
	l := New(t.TempDir())
	wait, err := l.Take("a", "shell", Limit{})
	if _, missing := os.Stat(l.path); wait != 0 || err != nil || missing == nil {
		t.Errorf("got %v, %v; stat: %v", wait, err, missing)
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	l := New(t.TempDir())
	if err := os.WriteFile(l.path, []byte("2 0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Take("a", "shell", Limit{Count: 1, Per: time.Second}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("1 5\na shell 1.5 2 0.001\n\n")
	f.Add("1 x\na b NaN Inf 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Unix(0, 9)
		buckets, _ := decode(text, now)
		if again, err := decode(string(encode(buckets, now)), now); err != nil || !reflect.DeepEqual(again, buckets) {
			t.Errorf("%+v came back as %+v, %v", buckets, again, err)
		}
	})
}

func BenchmarkTake(b *testing.B) {
	l := New(b.TempDir())
	for b.Loop() {
		if _, err := l.Take("a", "shell", Limit{Count: 1e9, Per: time.Hour}); err != nil {
			b.Fatal(err)
		}
	}
}
