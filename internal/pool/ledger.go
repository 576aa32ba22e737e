package pool

import (
	"cmp"
	"maps"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
)

// Totals count from the pool's start.
type Totals struct {
	Traffic measure.Traffic
	// Starts counts instances as they become ready, by the depth that they came from.
	Starts   map[backend.Depth]uint64
	Failures uint64
	// Rises and Falls count the changes of the wanted number of instances.
	Rises, Falls uint64
	// CPU is what the instances have used, as far as it has been read.
	CPU time.Duration
}

// A ledger has a pool's totals. That of a following pool goes with each report.
type ledger struct {
	Totals
	// These are since the last Sample.
	recent measure.Histogram
	errors uint64
}

func (p *Pool) openLedger() *ledger {
	if p.ledger == nil {
		p.ledger = new(ledger)
	}
	return p.ledger
}

// Record counts a request that has ended.
func (p *Pool) Record(request measure.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Follows() && !p.closed { // or one that was refused in another gateway's queue would not be reported
		p.wake()
	}
	l := p.openLedger()
	l.Traffic.Observe(request)
	if l.recent.Observe(request.Whole); measure.Status(request.Status).IsError() {
		l.errors++
	}
}

func (l *ledger) add(traffic *measure.Traffic) {
	l.Traffic.Add(traffic)
	for status, timings := range traffic.Statuses {
		if l.recent.Add(&timings.Whole); status.IsError() {
			l.errors += timings.Whole.Count()
		}
	}
}

// countState comes before a member enters a state.
func (p *Pool) countState(m *member, next backend.State) {
	switch l := p.openLedger(); {
	case next.Phase == backend.Failed && m.state.Phase != backend.Failed:
		l.Failures++
	case next.Phase == backend.Ready && m.readyAt.IsZero():
		if l.Starts == nil {
			l.Starts = map[backend.Depth]uint64{}
		}
		l.Starts[cmp.Or(next.From, backend.Cold)]++
	}
}

// Totals returns a copy.
func (p *Pool) Totals() *Totals {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledger == nil {
		return new(Totals)
	}
	totals := p.ledger.Totals
	totals.Traffic, totals.Starts = *totals.Traffic.Clone(), maps.Clone(totals.Starts)
	return &totals
}
