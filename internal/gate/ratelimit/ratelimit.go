// Package ratelimit holds a token bucket for each agent and tool.
//
// The buckets live in one small file, so that a limit holds across the daemon,
// its restarts and every process that works without it.
package ratelimit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/store/lockedfile"
)

// A Limit is Count calls in each Per. The zero Limit is off.
type Limit struct {
	Count int
	Per   time.Duration
	// Burst is how many calls may come at once. It defaults to Count.
	Burst int
}

// A Quota is the state of one bucket.
type Quota struct {
	Agent     string  `json:"agent"`
	Tool      string  `json:"tool"`
	Remaining int     `json:"remaining"`
	Burst     int     `json:"burst"`
	PerMinute float64 `json:"per_minute"`
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	path string
	now  func() time.Time
	// Goroutines queue here, where waiting costs no thread.
	mu sync.Mutex
}

// New returns the limiter in gatekeeper's state folder. It touches no file.
func New(stateDir string) *Limiter {
	return &Limiter{path: filepath.Join(stateDir, "rate"), now: time.Now}
}

// Take spends a token and returns 0. If there is none, it returns how long
// until there is. A refused call costs nothing.
func (l *Limiter) Take(agent, tool string, limit Limit) (retryAfter time.Duration, err error) {
	if limit.Count <= 0 || limit.Per <= 0 {
		return 0, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	file, size, err := lockedfile.Open(l.path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return 0, fmt.Errorf("can't keep the rate limit: %w", err)
	}
	defer file.Close()
	now := l.now()
	buckets, err := read(file, size, now)
	if err != nil {
		return 0, err
	}

	burst := float64(cmp.Or(max(limit.Burst, 0), limit.Count))
	i := slices.IndexFunc(buckets, func(b bucket) bool { return b.agent == agent && b.tool == tool })
	if i < 0 {
		i, buckets = len(buckets), append(buckets, bucket{agent: agent, tool: tool, tokens: burst})
	}
	b := &buckets[i]
	b.burst, b.perSecond, b.tokens = burst, float64(limit.Count)/limit.Per.Seconds(), min(b.tokens, burst)
	if b.tokens >= 1 {
		b.tokens--
	} else {
		retryAfter = time.Duration(math.Ceil((1-b.tokens)/b.perSecond*1000)) * time.Millisecond
	}

	// Padding stands in for truncating, which would be a second step to be killed before.
	text := encode(buckets, now)
	text = append(text, bytes.Repeat([]byte{'\n'}, max(0, int(size)-len(text)))...)
	if _, err := file.WriteAt(text, 0); err != nil {
		return 0, fmt.Errorf("can't keep the rate limit: %w", err)
	}
	return retryAfter, nil
}

// Quotas lists the buckets that are not full.
func (l *Limiter) Quotas() ([]Quota, error) {
	file, size, err := lockedfile.Open(l.path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("can't read the rate limits: %w", err)
	}
	defer file.Close()
	buckets, err := read(file, size, l.now())
	var quotas []Quota
	for _, b := range buckets {
		quotas = append(quotas, Quota{b.agent, b.tool, int(b.tokens), int(b.burst), b.perSecond * 60})
	}
	return quotas, err
}

func read(file lockedfile.File, size int64, now time.Time) ([]bucket, error) {
	text := make([]byte, size)
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, fmt.Errorf("can't read the rate limits: %w", err)
	}
	buckets, err := decode(string(text), now)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return buckets, nil
}
