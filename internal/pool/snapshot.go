package pool

import (
	"maps"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// A State sums a revision up in a word.
type State string

// The states of a revision that is awake. One that sleeps has its backend.Depth.
const (
	Failing  State = "failing"
	Starting State = "starting"
	Running  State = "running"
)

// A Snapshot is a pool at one moment.
type Snapshot struct {
	Status
	Config *Config
	State  State
	// Creating counts those of Started whose programs have yet to run. Ending counts the instances that have left routing.
	Creating, Ending int
	// Running and Queued count requests, at all gateways.
	Running, Queued int
	// Decision and Latest are the last ones, or zero while the revision sleeps.
	Decision scale.Decision
	Latest   Sample
	// Recent says that it has been awake within HistorySpan.
	Recent bool
	// Memory is the working set of those ready instances that have been Measured, in bytes.
	Memory   int64
	Measured int
}

// Snapshot also has the instances' usage read for some minutes, so the first may lack it.
func (p *Pool) Snapshot() Snapshot {
	p.set.usageAsked.Store(time.Now().Unix())
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Snapshot{
		Status: p.status(), Config: p.Config(), State: p.state(), Creating: p.count(backend.Creating),
		Ending: max(0, int(p.alive.Load())-len(p.members)), Running: p.running + p.reported.Running, Queued: p.queued(), Decision: p.journal.decision,
	}
	if p.successor != nil {
		s.Ending = max(0, s.Ending-1)
	}
	if samples := p.journal.samples; len(samples) > 0 {
		age := time.Since(time.UnixMilli(samples[len(samples)-1].Time))
		if s.Recent = age < HistorySpan; age < 2*scale.Interval {
			s.Latest = samples[len(samples)-1]
		}
	}
	s.Recent = s.Recent || p.scaler != nil
	for _, m := range p.members {
		if m.reading.known && m.state.Phase == backend.Ready && time.Since(m.reading.at) < 2*showEvery {
			s.Memory, s.Measured = s.Memory+m.reading.Memory, s.Measured+1
		}
	}
	return s
}

func (p *Pool) state() State {
	sleeper, keeps := p.launcher.(backend.Sleeper)
	switch {
	case p.failure != nil:
		return Failing
	case p.count(backend.Ready) > 0:
		return Running
	case p.wanted() > 0:
		return Starting
	case keeps:
		return State(sleeper.Depth())
	}
	return State(backend.Cold)
}

// All returns the pools of this moment.
func (s *Set) All() map[Key]*Pool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.pools)
}

// Used returns how much of the Budget is taken.
func (s *Set) Used() Room {
	free, _, _ := s.budget.outlook()
	return s.budget.limit.minus(free)
}
