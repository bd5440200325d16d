package gate

import (
	"maps"
	"slices"
	"sync"
)

// memoSize bounds the memory of a daemon that meets many callers.
const memoSize = 64

// A memo keeps the entries that were used last. Its zero value is ready.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
	clock   uint64
}

type memoEntry[V any] struct {
	value V
	used  uint64
}

// get returns the entry for key, after storing create's if there is none.
// create must be quick.
func (m *memo[K, V]) get(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, found := m.entries[key]
	if !found {
		if m.entries == nil {
			m.entries = map[K]*memoEntry[V]{}
		}
		if len(m.entries) == memoSize {
			delete(m.entries, slices.MinFunc(slices.Collect(maps.Keys(m.entries)), func(a, b K) int {
				return int(m.entries[a].used - m.entries[b].used)
			}))
		}
		entry = &memoEntry[V]{value: create()}
		m.entries[key] = entry
	}
	m.clock++
	entry.used = m.clock
	return entry.value
}

func (m *memo[K, V]) values() []V {
	m.mu.Lock()
	defer m.mu.Unlock()
	var values []V
	for _, entry := range m.entries {
		values = append(values, entry.value)
	}
	return values
}

func (m *memo[K, V]) isEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries) == 0
}
