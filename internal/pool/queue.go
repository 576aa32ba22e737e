package pool

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/upstream"
)

// MaxQueue is the most requests that wait for one revision.
const MaxQueue = 10_000

// packedLimit is the highest limit at which requests fill the oldest instances first. That leaves
// the newest idle and free to go. Above it, spreading the load matters more.
const packedLimit = 3

// The reasons for a request to get no slot.
var (
	// ErrFull means that MaxQueue requests are waiting already, or the revision's share of MaxQueuedBytes.
	ErrFull = errors.New("too many requests are waiting")
	// ErrCrowded comes from Enter and EnterQueue, and means that the revision or queue has its share of the requests under way.
	ErrCrowded = errors.New("too many requests are under way")
	// ErrFailed means that every instance has failed and waits for its next try.
	ErrFailed = errors.New("the revision is failing to start")
	// ErrClosed means that the revision is gone.
	ErrClosed = errors.New("the revision is gone")
)

// barredTicks leaves a draining sidecar the quiet that it needs to end. It is not for good, as one may be restarted.
var barredTicks = map[upstream.Refusal]int{upstream.Busy: 1, upstream.Draining: 3}

// A Slot is the right to send one request to an instance. It must be released once.
type Slot struct {
	// Start is nil unless the request has waited for its instance to start.
	Start *Start

	pool   *Pool
	member *member
	loan   *Loan // nil unless the slot is another gateway's
}

// A Start is a request's wait for an instance to become ready.
type Start struct {
	Wait time.Duration
	From backend.Depth
}

// startSince returns nil if the member was ready when the request came.
func (m *member) startSince(arrival time.Time) *Start {
	if m.readyAt.Before(arrival) {
		return nil
	}
	return &Start{m.readyAt.Sub(arrival), cmp.Or(m.state.From, backend.Cold)}
}

// Upstream returns the connection to the slot's instance.
func (s Slot) Upstream() *upstream.Client { return s.member.upstream }

// Refused says that the slot's instance took no connection. For up to a second, requests then go to
// the other ready instances, if there are any: one that is dead has every slot free, and would
// draw them all until the backend notices. One whose sidecar is busy or draining gets none at all for a
// while, so that they queue and have another started. The slot must still be released.
func (s Slot) Refused(cause error) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.member.refused = true; s.loan != nil {
		s.loan.refusal = cause
	}
	if refusal, ok := errors.AsType[upstream.Refusal](cause); ok {
		s.member.barred = barredTicks[refusal]
	} else if errors.Is(cause, context.DeadlineExceeded) || errors.Is(cause, os.ErrDeadlineExceeded) || errors.Is(cause, syscall.EHOSTUNREACH) {
		s.member.silent = silentTicks
	}
	s.pool.dispatch()
}

// TimedOut says that the slot's call has run out of time. Its work may go on for ever, so the instance
// is drained and replaced, unless that has begun. The slot must still be released.
func (s Slot) TimedOut() (replaces bool) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	again, i := s.member.stuck.Swap(true), slices.Index(p.members, s.member)
	switch {
	case again || i < 0:
		return false
	case p.Follows():
		p.set.reportSoon(p)
	default:
		p.replace(i)
	}
	return true
}

// Release gives the slot to the next request.
func (s Slot) Release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.measure()
	if s.loan != nil {
		s.member.borrowed--
		s.loan.Return(s.loan.refusal)
	} else {
		s.pool.running--
	}
	s.pool.release(s.member)
}

// A waiter is a queued request. One of member and err is set before done is closed.
type waiter struct {
	done   chan struct{}
	since  time.Time
	member *member
	start  *Start
	err    error
}

// AcquireOwn is AcquireFor from this pool's own queue, with a bound on the wait unless that is 0.
func (p *Pool) AcquireOwn(ctx context.Context, patience time.Duration) (Slot, error) {
	return p.wait(ctx, patience, nil)
}

func (p *Pool) wait(ctx context.Context, patience time.Duration, request Request) (Slot, error) {
	m, place, err := p.arrive()
	if place == nil {
		return Slot{pool: p, member: m}, err
	}
	unweigh, err := p.weigh(request)
	if err != nil {
		p.withdraw(place)
		return Slot{}, err
	}
	defer unweigh()
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	w := place.Value.(*waiter)
	select {
	case <-w.done:
		return Slot{Start: w.start, pool: p, member: w.member}, w.err
	case <-ctx.Done():
		p.withdraw(place)
		return Slot{}, context.Cause(ctx)
	}
}

// withdraw takes a request out of the queue, or gives back the slot that it has just got.
func (p *Pool) withdraw(place *list.Element) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.measure()
	p.queue.Remove(place)
	if w := place.Value.(*waiter); w.member != nil {
		p.running--
		p.release(w.member)
	}
}

// arrive gives a request an instance, a place in the queue or an error.
func (p *Pool) arrive() (*member, *list.Element, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, ErrClosed
	}
	p.wake()
	p.measure()
	p.meter.arrivals++
	// A slot is never free while a request waits, so this overtakes nobody.
	if m := p.take(); m != nil {
		return m, nil, nil
	}
	if p.allFailed() {
		return nil, nil, ErrFailed
	}
	if p.queue.Len() >= MaxQueue {
		return nil, nil, ErrFull
	}
	place := p.queue.PushBack(&waiter{done: make(chan struct{}), since: p.meter.last})
	p.startOnDemand()
	return nil, place, nil
}

// take occupies a free slot, if there is one.
func (p *Pool) take() *member {
	limit := p.Config().Limit
	packed := limit > 0 && limit <= packedLimit
	if !packed {
		p.turn++
	}
	choosy := slices.ContainsFunc(p.members, func(m *member) bool { return m.usable() && !m.refused })
	var best *member
	for i := range p.members {
		m := p.members[(p.turn+i)%len(p.members)]
		if !m.usable() || (choosy && m.refused) || (limit > 0 && m.running >= limit) {
			continue
		}
		if best == nil || m.running < best.running {
			best = m
		}
		if packed || best.running == 0 {
			break
		}
	}
	if best != nil {
		best.running++
		best.idle = 0
		p.running++
	}
	return best
}

func (m *member) usable() bool {
	return m.state.Phase == backend.Ready && m.barred == 0 && !m.stuck.Load()
}

func (p *Pool) release(m *member) {
	m.running--
	if m.drained != nil && m.running == 0 {
		close(m.drained)
	}
	p.dispatch()
}

// dispatch hands free slots to the requests that have waited longest.
func (p *Pool) dispatch() {
	for p.queue.Len() > 0 {
		m := p.take()
		if m == nil {
			return
		}
		w := p.queue.Remove(p.queue.Front()).(*waiter)
		w.member, w.start = m, m.startSince(w.since)
		close(w.done)
	}
}

func (p *Pool) refuseQueue(err error) {
	p.measure()
	for p.queue.Len() > 0 {
		w := p.queue.Remove(p.queue.Front()).(*waiter)
		w.err = err
		close(w.done)
	}
}

// measure must come before any change in the number of queued and running requests.
func (p *Pool) measure() {
	p.meter.advance(p.running+p.queue.Len(), time.Now())
}
