package pool

import (
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/upstream"
)

// On a cluster a revision has two kinds of pool. That of the controller starts and stops instances, and
// takes no requests. Each gateway has one that follows it: it has the queue and the slots, is told the
// instances in a Roster, and answers with a Report.

// dialTimeout bounds the wait for an instance whose node may be gone. It allows for one lost packet.
const dialTimeout = 1500 * time.Millisecond

// silentTicks is how long requests then prefer the other instances, as each try costs that wait.
const silentTicks = 15

// A Roster is what a following pool is told.
type Roster struct {
	Config    Config
	Instances []Listed `json:",omitempty"`
	// Failed says that every instance has failed, so requests are not held.
	Failed bool `json:",omitempty"`
}

// Listed is an instance in a Roster.
type Listed struct {
	backend.Endpoint
	Ready bool
}

// A follower is the part of a Pool that only a following one has. The pool's lock guards it.
type follower struct {
	failed bool
	awake  bool
	// The last sample, and the ticks since one had any load.
	concurrency, rate float64
	quiet             int
}

// Follow makes a revision's following pool, or brings it up to date. One goroutine at a time may call it.
func (s *Set) Follow(key Key, roster Roster) {
	if !s.enter() {
		return
	}
	defer s.tasks.Done()
	p := s.Get(key)
	// A revision that was deleted and made again may differ in these.
	if p != nil && p.Config().H2C == roster.Config.H2C && p.Config().Limit == roster.Config.Limit {
		p.follow(roster)
		return
	}
	p = &Pool{set: s, key: key, follower: &follower{}, changed: func() {}}
	p.follow(roster)
	s.put(key, p)
}

// Follows reports whether the pool's instances are another's to manage.
func (p *Pool) Follows() bool { return p.follower != nil }

func (p *Pool) follow(roster Roster) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.config.Store(&roster.Config); p.closed {
		return
	}
	known := make(map[backend.Endpoint]*member, len(p.members))
	for _, m := range p.members {
		known[m.endpoint] = m
	}
	p.members = p.members[:0]
	for _, listed := range roster.Instances {
		m := known[listed.Endpoint]
		if delete(known, listed.Endpoint); m == nil {
			m = p.join(listed.Endpoint)
		}
		phase := backend.Waiting
		if listed.Ready {
			phase = backend.Ready
		}
		m.enter(backend.State{Phase: phase})
		p.members = append(p.members, m)
	}
	for _, m := range known {
		p.retire(m)
	}
	p.follower.failed = roster.Failed
	p.settle()
}

// join returns a member for an instance that runs already. It must be retired.
func (p *Pool) join(endpoint backend.Endpoint) *member {
	p.alive.Add(1)
	p.set.budget.take(p.cost(), true)
	m := &member{endpoint: endpoint, instance: distant(endpoint.Address)}
	if endpoint.Key == "" {
		m.upstream = upstream.New(m.instance.Dial, p.Config().H2C)
	} else {
		m.upstream = upstream.NewForSidecar(m.instance.Dial, p.Config().H2C, endpoint.Key)
	}
	return m
}

// distant is the address of an instance that is not this process's to stop.
type distant string

func (d distant) Dial(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", string(d))
}

func (distant) Stop(context.Context) {}

// tickFollower leaves the clock once the last idle connection has expired.
func (p *Pool) tickFollower() {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, load := p.follower, p.running+p.queue.Len()
	p.measure()
	f.concurrency, f.rate = p.meter.sample()
	for _, m := range p.members {
		if m.upstream.CloseExpired(); m.barred > 1 { // a draining sidecar waits for that
			m.upstream.CloseUnused()
		}
		m.refused, m.silent, m.barred = m.silent > 0, max(0, m.silent-1), max(0, m.barred-1)
		load += m.running // borrowed slots too
	}
	p.dispatch()
	p.set.reportSoon(p)
	if f.quiet++; load > 0 || f.concurrency+f.rate > 0 {
		f.quiet = 0
	}
	if f.quiet > 2 {
		f.awake = false
		p.set.setActive(p, false)
	}
}

func (s *Set) reportSoon(p *Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools[p.key] != p {
		return
	}
	s.unreported[p.key] = struct{}{}
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// News gets a token when Reports has some.
func (s *Set) News() <-chan struct{} { return s.news }

// Reports returns those of the following pools that have ticked, or got a request that must wait. With
// all set it is for a new listener, and covers every pool.
func (s *Set) Reports(all bool) (reports []Report) {
	s.mu.Lock()
	keys := slices.Collect(maps.Keys(s.unreported))
	if clear(s.unreported); all {
		keys = slices.Collect(maps.Keys(s.pools))
	}
	s.mu.Unlock()
	for _, key := range keys {
		if p := s.Get(key); p != nil {
			reports = append(reports, p.report())
		}
	}
	return reports
}

func (p *Pool) report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.follower
	r := Report{Revision: p.key, Running: p.running, Queued: p.queue.Len(), Concurrency: f.concurrency, RPS: f.rate, Calls: p.calls, Busy: map[string]int{}}
	if p.calls = nil; p.ledger != nil {
		r.Traffic, p.ledger = &p.ledger.Traffic, nil
	}
	for _, m := range p.members {
		busy := m.running - m.borrowed
		if m.barred > 0 {
			busy = max(busy, p.Config().Limit)
		}
		if busy > 0 {
			r.Busy[m.endpoint.Name] = busy
		}
		if m.stuck.Load() {
			r.Stuck = append(r.Stuck, m.endpoint.Name)
		}
	}
	return r
}
