package pool

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// MaxQueuedBytes is the most memory that the waiting requests of all revisions may hold.
const MaxQueuedBytes = 512 << 20

// A commons is an amount that revisions share. None may have more than three times what is left, so one alone
// gets three quarters, and however many are flooded, there is some for the next.
type commons struct {
	total int64
	used  atomic.Int64
}

// take adds to a revision's own part, if it may have that much.
func (c *commons) take(own *atomic.Int64, amount int64) bool {
	if own.Add(amount) > 3*(c.total-c.used.Add(amount)) {
		c.giveBack(own, amount)
		return false
	}
	return true
}

func (c *commons) giveBack(own *atomic.Int64, amount int64) {
	own.Add(-amount)
	c.used.Add(-amount)
}

// Enter counts a request, waiting or not, against the revision's share of the process's descriptors.
// Unless it fails, the caller must call Leave.
func (p *Pool) Enter() error {
	if !p.set.requests.take(&p.requests, 1) {
		return ErrCrowded
	}
	return nil
}

// Leave undoes Enter.
func (p *Pool) Leave() { p.set.requests.giveBack(&p.requests, 1) }

// A Request is asked for its weight only if it has to wait.
type Request interface {
	// Weight returns the most memory that it holds meanwhile, in bytes.
	Weight() int64
}

// weigh counts a request, which may be nil, against the revision's share of MaxQueuedBytes.
func (p *Pool) weigh(request Request) (undo func(), err error) {
	if request == nil {
		return func() {}, nil
	}
	weight := request.Weight()
	if !p.set.queuedBytes.take(&p.queuedBytes, weight) {
		return nil, ErrFull
	}
	return func() { p.set.queuedBytes.giveBack(&p.queuedBytes, weight) }, nil
}

// queueShares has the parts of the event queues that have a request under way.
type queueShares struct {
	mu   sync.Mutex
	held map[string]*queueShare
}

type queueShare struct{ requests, bytes atomic.Int64 }

// EnterQueue counts a request that no revision gets, and the memory that it holds, as if its queue were one.
func (s *Set) EnterQueue(name string, bytes int64) (leave func(), err error) {
	s.queues.mu.Lock()
	defer s.queues.mu.Unlock()
	own := cmp.Or(s.queues.held[name], &queueShare{})
	if !s.requests.take(&own.requests, 1) {
		return nil, ErrCrowded
	}
	if !s.queuedBytes.take(&own.bytes, bytes) {
		s.requests.giveBack(&own.requests, 1)
		return nil, ErrCrowded
	}
	if s.queues.held == nil {
		s.queues.held = map[string]*queueShare{}
	}
	s.queues.held[name] = own
	return func() {
		s.queues.mu.Lock()
		defer s.queues.mu.Unlock()
		s.queuedBytes.giveBack(&own.bytes, bytes)
		if s.requests.giveBack(&own.requests, 1); own.requests.Load() == 0 {
			delete(s.queues.held, name)
		}
	}, nil
}
