package pool

import (
	"context"
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// A Lender gets slots from the gateway that owns a revision's queue. Only the right to send is
// borrowed: the request goes straight to the instance, and outlives the owner.
type Lender interface {
	// Borrow waits as AcquireFor does. It returns neither a loan nor an error if the queue is this gateway's own.
	Borrow(ctx context.Context, revision Key) (*Loan, error)
}

// A Loan is a slot of another gateway's pool.
type Loan struct {
	Instance backend.Endpoint
	// Return must be called once, and does not block. It takes what Refused was given, or nil.
	Return func(refusal error)

	refusal error
}

// BorrowFrom has following pools with a hard limit ask a lender first. It must come before any request.
func (s *Set) BorrowFrom(lender Lender) { s.lender = lender }

// AcquireFor waits for a slot, in order of arrival, and starts an instance if that is what it takes. When ctx
// ends first it returns the cause. The request may be nil if it holds no memory while it waits.
func (p *Pool) AcquireFor(ctx context.Context, request Request) (Slot, error) {
	if p.set.lender == nil || p.Config().Limit == 0 {
		return p.wait(ctx, 0, request)
	}
	arrival := time.Now()
	unweigh, err := p.weigh(request) // the place in the queue is the owner's, and the memory this gateway's
	if err != nil {
		return Slot{}, err
	}
	loan, err := p.set.lender.Borrow(ctx, p.key)
	switch unweigh(); {
	case err != nil:
		return Slot{}, err
	case loan != nil:
		return p.borrowed(loan, arrival)
	}
	return p.wait(ctx, 0, request)
}

// borrowed counts a loan against its instance, in case the queue passes to this gateway. The owner
// counts it as load.
func (p *Pool) borrowed(loan *Loan, arrival time.Time) (Slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		loan.Return(nil)
		return Slot{}, ErrClosed
	}
	p.wake()
	i := slices.IndexFunc(p.members, func(m *member) bool { return m.endpoint == loan.Instance })
	if i < 0 { // the owner has heard of it first, and the next roster keeps or retires it
		i, p.members = len(p.members), append(p.members, p.join(loan.Instance))
	}
	m := p.members[i]
	m.running++
	m.borrowed++
	if m.state.Phase != backend.Ready { // here too the owner knows first
		m.readyAt = time.Now()
	}
	return Slot{m.startSince(arrival), p, m, loan}, nil
}

// Instance returns where the slot of a following pool leads.
func (s Slot) Instance() backend.Endpoint { return s.member.endpoint }
