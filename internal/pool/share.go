package pool

import "sync/atomic"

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
