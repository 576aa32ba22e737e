package pool

import (
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// fading is the weight that a second's load keeps with each further second.
const fading = 0.7

// Demand returns the load of the last few seconds, leaning towards the highest.
func (p *Pool) Demand() scale.Demand {
	p.mu.Lock()
	defer p.mu.Unlock()
	demand := p.demand
	if demand.Concurrency == 0 { // too young to have a sample
		demand.Concurrency = float64(p.running + p.reported.Running + p.queued())
	}
	demand.Instances = float64(len(p.members))
	return demand
}

func (p *Pool) noteDemand(concurrency, rate float64) {
	fade := func(old, sample float64) float64 {
		if mean := fading*old + (1-fading)*sample; sample > 0 || mean > 1e-3 {
			return max(sample, mean)
		}
		return 0
	}
	p.demand.Concurrency, p.demand.RPS = fade(p.demand.Concurrency, concurrency), fade(p.demand.RPS, rate)
}

// Expect starts the instances for a load that is about to be sent, and keeps them for one window. It
// reports whether there is nothing more to wait for: they are ready, or the machine has no room for
// more until the load has moved.
func (p *Pool) Expect(demand scale.Demand) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	config := p.Config()
	want := config.Scale.For(demand)
	switch {
	case want == 0:
		return true
	case p.closed || !config.Reachable || p.failure != nil:
		return false
	}
	p.wake()
	p.scaler.Hold(max(want, len(p.members)), time.Now())
	if want > p.wanted() {
		p.resizeFor(want, whyExpected)
	}
	ready := p.count(backend.Ready)
	return ready+p.count(backend.Failed) >= want || ready > 0 && ready+p.unplaced() == len(p.members) && ready < len(p.members) ||
		p.noRoom && ready == len(p.members)
}
