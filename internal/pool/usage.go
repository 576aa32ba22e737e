package pool

import (
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// A reading is an instance's usage at one time. Only the clock's goroutine uses it.
type reading struct {
	backend.Usage
	at time.Time
}

// readUsage sums what the ready instances have used since the last call. It reads files, so it
// does not hold the lock.
func (p *Pool) readUsage() (sum scale.Load, measured int) {
	if !p.Config().Scale.HPA.On() {
		return sum, 0
	}
	p.mu.Lock()
	ready := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.state.Phase != backend.Ready })
	p.mu.Unlock()
	for _, m := range ready {
		last := m.reading
		m.reading = reading{}
		instance, ok := m.instance.(backend.Measured)
		if !ok {
			continue
		}
		usage, ok := instance.Usage()
		if !ok {
			continue
		}
		m.reading = reading{usage, time.Now()}
		if elapsed := m.reading.at.Sub(last.at); !last.at.IsZero() && elapsed > 0 && usage.CPU >= last.CPU {
			sum.CPU += float64(usage.CPU-last.CPU) / float64(elapsed)
			sum.Memory += float64(usage.Memory)
			measured++
		}
	}
	return sum, measured
}
