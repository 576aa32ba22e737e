package pool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/socket"
)

// Key names a revision.
type Key struct{ Namespace, Name string }

// A Set holds one pool for each revision, and the one clock that scales them all.
type Set struct {
	// closing ends at Close and cuts upgraded connections; killing ends when Close runs out of time.
	closing, killing context.Context
	startClosing     context.CancelFunc
	startKilling     context.CancelFunc
	tasks            sync.WaitGroup // the clock, every drain, and the calls that may begin one

	budget budget
	lender Lender
	news   chan struct{}

	requests, queuedBytes commons
	queues                queueShares
	usageAsked            atomic.Int64 // when a Snapshot was last taken, in Unix seconds

	mu     sync.RWMutex // taken after a pool's lock, never before
	pools  map[Key]*Pool
	active map[*Pool]struct{} // the pools with instances or requests; the others cost no time
	closed bool
	// unreported names the following pools that the next Reports is to cover.
	unreported map[Key]struct{}
}

// NewSet returns an empty set, whose instances together stay within a budget. The caller must close it.
func NewSet(limit Room) *Set {
	s := &Set{pools: map[Key]*Pool{}, active: map[*Pool]struct{}{}, unreported: map[Key]struct{}{}, news: make(chan struct{}, 1)}
	s.budget.limit, s.budget.changed = limit, make(chan struct{}, 1)
	s.requests.total, s.queuedBytes.total = int64(socket.Capacity()), MaxQueuedBytes
	s.closing, s.startClosing = context.WithCancel(context.Background())
	s.killing, s.startKilling = context.WithCancel(context.Background())
	s.tasks.Go(s.clock)
	return s
}

// Budget returns the most that the instances may take together.
func (s *Set) Budget() Room { return s.budget.limit }

// Get returns a revision's pool, or nil.
func (s *Set) Get(key Key) *Pool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.pools[key]
}

// Keys names the revisions that have a pool.
func (s *Set) Keys() []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.pools))
}

// Busy reports whether any instance in routing has a request, or any request waits.
func (s *Set) Busy() bool {
	return slices.ContainsFunc(s.activePools(), func(p *Pool) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.running+p.queue.Len() > 0 || slices.ContainsFunc(p.members, func(m *member) bool { return m.running > 0 })
	})
}

// Add makes a revision's pool, in place of any earlier one. The pool calls changed, under its
// lock, when its Status may differ. After Close the pool is closed from the start.
func (s *Set) Add(key Key, launcher backend.Launcher, config Config, changed func()) *Pool {
	p := &Pool{set: s, key: key, launcher: launcher, changed: changed}
	if p.closed = !s.enter(); p.closed {
		p.Configure(config)
		return p
	}
	defer s.tasks.Done()
	p.adopt(config)
	p.Configure(config)
	s.put(key, p)
	return p
}

func (s *Set) put(key Key, p *Pool) {
	s.mu.Lock()
	unwanted := p
	if !s.closed {
		unwanted, s.pools[key] = s.pools[key], p
	}
	s.mu.Unlock()
	if unwanted != nil {
		unwanted.close()
	}
}

// Remove refuses a revision's queued requests, and drains its instances in the background.
func (s *Set) Remove(key Key) {
	if !s.enter() {
		return
	}
	defer s.tasks.Done()
	s.mu.Lock()
	p := s.pools[key]
	delete(s.pools, key)
	delete(s.unreported, key)
	s.mu.Unlock()
	if p != nil {
		p.close()
	}
}

// Close drains and stops every instance. When ctx ends, those that are left are killed.
func (s *Set) Close(ctx context.Context) {
	defer s.startKilling()
	defer context.AfterFunc(ctx, s.startKilling)()
	s.mu.Lock()
	pools := s.pools
	s.pools, s.closed = nil, true
	s.mu.Unlock()
	for _, p := range pools {
		p.close()
	}
	s.startClosing()
	s.tasks.Wait()
}

// Closed reports whether Close has been called.
func (s *Set) Closed() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.closed
}

// enter makes Close wait for the caller, who must then call tasks.Done. It fails once Close has begun.
func (s *Set) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.tasks.Add(1)
	}
	return !s.closed
}

func (s *Set) clock() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing.Done():
			return
		case <-s.budget.changed:
		case <-ticker.C:
			for _, p := range s.activePools() {
				p.tick()
			}
		}
		s.makeRoom()
	}
}

func (s *Set) activePools() []*Pool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.active))
}

func (s *Set) setActive(p *Pool, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if on {
		s.active[p] = struct{}{}
	} else {
		delete(s.active, p)
	}
}
