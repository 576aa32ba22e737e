package pool

import (
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
)

// A Report is the load that one gateway has for a revision. It stands until the next.
type Report struct {
	Revision Key
	// Running and Queued are counts of this moment, and the other two are means of the last second.
	Running, Queued  int     `json:",omitempty"`
	Concurrency, RPS float64 `json:",omitempty"`
	// Busy counts the running requests of each instance. Stuck names those on which a call has timed out.
	Busy  map[string]int `json:",omitempty"`
	Stuck []string       `json:",omitempty"`
	// Calls are those that have ended since the last report.
	Calls map[string]Calls `json:",omitempty"`
	// Traffic is of the requests that have ended since then.
	Traffic *measure.Traffic `json:",omitempty"`
}

// Roster returns what the gateways must know. It may differ after each call of the pool's changed.
func (p *Pool) Roster() Roster {
	p.mu.Lock()
	defer p.mu.Unlock()
	roster := Roster{Config: *p.Config(), Failed: p.allFailed()}
	for _, m := range p.members {
		if m.state.Endpoint.Address != "" {
			roster.Instances = append(roster.Instances, Listed{m.state.Endpoint, m.state.Phase == backend.Ready})
		}
	}
	return roster
}

// Hear takes in a gateway's report, and starts instances at once for requests that wait.
func (s *Set) Hear(gateway string, report Report) {
	p := s.Get(report.Revision)
	if p == nil || !s.enter() {
		return
	}
	defer s.tasks.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	for method, calls := range report.Calls {
		p.addCalls(method, calls)
	}
	if report.Traffic != nil {
		p.openLedger().add(report.Traffic)
	}
	for _, name := range report.Stuck {
		if i := slices.IndexFunc(p.members, func(m *member) bool { return m.state.Endpoint.Name == name }); i >= 0 {
			p.members[i].stuck.Store(true)
			p.replace(i)
		}
	}
	p.setReport(gateway, report)
	p.startOnDemand()
}

// Forget drops the reports of a gateway that has gone.
func (s *Set) Forget(gateway string) {
	for _, p := range s.activePools() {
		p.mu.Lock()
		p.setReport(gateway, Report{})
		p.mu.Unlock()
	}
}

func (p *Pool) setReport(gateway string, report Report) {
	delete(p.reports, gateway)
	if report.Running+report.Queued+len(report.Busy) > 0 || report.Concurrency+report.RPS > 0 {
		if p.wake(); p.reports == nil {
			p.reports = map[string]Report{}
		}
		p.reports[gateway] = report
	}
	p.reported = Report{}
	for _, r := range p.reports {
		sum := &p.reported
		sum.Running, sum.Queued, sum.Concurrency, sum.RPS = sum.Running+r.Running, sum.Queued+r.Queued, sum.Concurrency+r.Concurrency, sum.RPS+r.RPS
	}
	for _, m := range p.members {
		m.reported = 0
		for _, r := range p.reports {
			m.reported += r.Busy[m.state.Endpoint.Name]
		}
	}
}

// queued counts the requests that wait for the revision, here or at a gateway.
func (p *Pool) queued() int { return p.queue.Len() + p.reported.Queued }

// adopt takes over the instances that an earlier process has left. The load that called for them is
// not known, so they stay for one window.
func (p *Pool) adopt(config Config) {
	adopter, ok := p.launcher.(backend.Adopter)
	if !ok {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config.Store(&config)
	if left := adopter.Left(); left > 0 {
		p.proven = config.Proven
		p.resizeFor(left, whyAdopted)
		p.scaler.Hold(left, time.Now())
		for _, m := range p.members {
			if m.state.Phase == backend.Failed && p.failureCounts() {
				p.failure = new(m.state)
			}
		}
	}
}
