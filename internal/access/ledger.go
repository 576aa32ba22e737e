package access

import (
	"maps"
	"sync"
	"time"
)

// MaxPeriod is the longest of a Rate. After that long a bucket is full and keys are too old, so neither is worth keeping.
const MaxPeriod = time.Hour

// A ledger keeps a value for each key that is in use. Keys come from policies and never from requests,
// and each new one sweeps out those unused for MaxPeriod, once a minute at most. Its zero value is empty.
type ledger[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
	swept   time.Time
}

type entry[V any] struct {
	value V
	used  time.Time
}

func (l *ledger[K, V]) get(key K, now time.Time, create func() V) V {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	if e == nil {
		if l.entries == nil {
			l.entries = map[K]*entry[V]{}
		}
		if now.Sub(l.swept) > time.Minute {
			l.swept = now
			maps.DeleteFunc(l.entries, func(_ K, e *entry[V]) bool { return now.Sub(e.used) > MaxPeriod })
		}
		e = &entry[V]{value: create()}
		l.entries[key] = e
	}
	e.used = now
	return e.value
}
