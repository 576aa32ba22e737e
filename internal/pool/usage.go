package pool

import (
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// Where scaling does not need it, usage is read every showEvery, and only for showFor after someone has looked.
const showEvery, showFor = 5 * time.Second, 10 * time.Minute

// A reading is an instance's usage at one time. The clock's goroutine alone writes it, under the pool's lock.
type reading struct {
	backend.Usage
	at time.Time
	// known says that Usage is of the present. Otherwise it is the last that was.
	known bool
}

// readUsage sums what the ready instances have used since the last call, if the revision scales on that. It reads
// files, so it does not hold the lock meanwhile.
func (p *Pool) readUsage() (sum scale.Load, measured int) {
	needed := p.Config().Scale.HPA.On()
	if !needed && time.Since(time.Unix(p.set.usageAsked.Load(), 0)) > showFor {
		return sum, 0
	}
	p.mu.Lock()
	due := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool {
		return m.state.Phase != backend.Ready || !needed && time.Since(m.reading.at) < showEvery
	})
	p.mu.Unlock()
	for _, m := range due {
		instance, ok := m.instance.(backend.Measured)
		if !ok {
			continue
		}
		last := m.reading
		usage, known := instance.Usage()
		p.noteUsage(m, usage, known)
		if elapsed := m.reading.at.Sub(last.at); known && last.known && elapsed > 0 && usage.CPU >= last.CPU {
			sum.CPU += float64(usage.CPU-last.CPU) / float64(elapsed)
			sum.Memory += float64(usage.Memory)
			measured++
		}
	}
	return sum, measured
}

func (p *Pool) noteUsage(m *member, usage backend.Usage, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := m.reading
	if m.reading.known = known; !known {
		return
	}
	m.reading = reading{usage, time.Now(), true}
	// What a thawed one used before its sleep has been counted. The total falls when one of its containers restarts.
	if !last.at.IsZero() || m.state.From != backend.Frozen {
		p.openLedger().CPU += max(0, usage.CPU-last.CPU)
	}
}
