// Package machine asks Linux and macOS what each tells in its own way.
package machine

import (
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// fresh is how long one look at every process serves. The instances are asked for in a burst.
const fresh = 50 * time.Millisecond

// A Meter measures process groups. Its zero value is ready.
type Meter struct {
	mu     sync.Mutex
	groups usages
	at     time.Time
}

// Group returns what the processes of a group use together, without its leader.
func (m *Meter) Group(id int) (backend.Usage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.at) > fresh {
		groups, err := readGroups()
		if err != nil {
			return backend.Usage{}, err
		}
		m.groups, m.at = groups, time.Now()
	}
	return m.groups[id], nil
}

// usages are by process group.
type usages map[int]backend.Usage

func (u usages) add(pid, group int, cpu time.Duration, memory int64) {
	if pid != group {
		u[group] = backend.Usage{CPU: u[group].CPU + cpu, Memory: u[group].Memory + memory}
	}
}
