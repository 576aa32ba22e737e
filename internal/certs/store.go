package certs

import (
	"context"
	"crypto/tls"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxOrders bounds the orders in flight. The other hosts wait their turn.
	maxOrders = 4
	// maxSleep bounds how late a clock that was set, or a machine that was suspended, is noticed.
	maxSleep = time.Minute
)

// Store chooses, orders and renews certificates. Its methods may be called at the same time.
type Store struct {
	ca         *authority // nil without ACME
	challenges *challenges
	changed    func(owner string)
	backoff    func(failure, int) time.Duration

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	wake  chan struct{}
	turns chan struct{}

	// setting lets Set read the disk without mu, which handshakes wait for.
	setting sync.Mutex

	// The maps hold no more than the hosts that are set, and their owners.
	mu     sync.RWMutex
	hosts  map[string]*host
	owners map[string][]string
	untold map[string]struct{} // owners that are due a call of changed
	shared []*tls.Certificate
}

// Open returns a Store with no hosts. It does not contact the CA.
func Open(o Options) (*Store, error) {
	s := &Store{
		challenges: newChallenges(),
		changed:    o.Changed,
		backoff:    backoff,
		wake:       make(chan struct{}, 1),
		turns:      make(chan struct{}, maxOrders),
		hosts:      map[string]*host{},
		owners:     map[string][]string{},
		untold:     map[string]struct{}{},
	}
	if o.ACME != nil {
		var err error
		if s.ca, err = newAuthority(*o.ACME, o.Dir, s.challenges); err != nil {
			return nil, err
		}
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.tasks.Go(s.watch)
	return s, nil
}

// Close stops the orders and waits for them. Changed is not called afterwards. Handshakes still get
// the certificates that the Store has, so a listener may outlive it.
func (s *Store) Close() {
	s.mu.Lock() // so that no order starts during the wait
	s.stop()
	s.mu.Unlock()
	s.tasks.Wait()
}

// Set replaces all of an owner's hosts; nil withdraws them. It does not wait for the CA, and a
// certificate issued earlier is served by the time it returns. The caller sees to it that a host has
// one owner at a time.
//
// Setting a host again keeps its order and its backoff. Withdrawing it forgets both.
func (s *Store) Set(owner string, hosts []Host) {
	s.setting.Lock()
	defer s.setting.Unlock()

	wanted := make(map[string]*host, len(hosts))
	for _, h := range hosts {
		h.Name = canonical(h.Name)
		h.Own = withLeaf(h.Own)
		h.Issue = h.Issue && s.ca != nil && issuable(h.Name)
		fresh := &host{Host: h}
		if h.Issue && !s.mayIssue(h.Name) {
			if fresh.issued = s.ca.folder.load(h.Name); fresh.issued != nil {
				fresh.due = renewal(fresh.issued.Leaf)
			}
		}
		wanted[h.Name] = fresh
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.owners[owner] {
		if h := s.hosts[name]; h != nil && h.owner == owner && wanted[name] == nil {
			h.cancelOrder()
			delete(s.hosts, name)
		}
	}
	delete(s.owners, owner)
	for name, h := range wanted {
		if known := s.hosts[name]; known != nil && known.Issue && h.Issue {
			known.Own = h.Own
			h = known
		} else if known != nil {
			known.cancelOrder()
			h.state = known.state
		}
		h.owner = owner
		s.hosts[name] = h
		s.owners[owner] = append(s.owners[owner], name)
		s.settleLocked(h)
	}
}

func (s *Store) mayIssue(name string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	h := s.hosts[name]
	return h != nil && h.Issue
}

// SetShared replaces the operator's certificates. A host with no Own uses a valid one that covers it,
// the one that lasts longest. Call it ahead of the first Set, or the hosts it covers start orders.
func (s *Store) SetShared(certs []*tls.Certificate) {
	var shared []*tls.Certificate
	for _, cert := range certs {
		if cert = withLeaf(cert); cert != nil && cert.Leaf != nil {
			shared = append(shared, cert)
		}
	}
	slices.SortStableFunc(shared, func(a, b *tls.Certificate) int { return b.Leaf.NotAfter.Compare(a.Leaf.NotAfter) })

	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = shared
	for _, h := range s.hosts {
		s.settleLocked(h)
	}
}

// State describes a host's certificate.
func (s *Store) State(host string) State {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if h := s.hosts[canonical(host)]; h != nil {
		return h.state
	}
	return State{}
}

// Serving returns the certificate that handshakes for a host get, or nil.
func (s *Store) Serving(host string) *tls.Certificate {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if h := s.hosts[canonical(host)]; h != nil {
		return h.serving
	}
	return nil
}

// settleLocked brings a host's certificate, state and order in line with what it has now.
func (s *Store) settleLocked(h *host) {
	now, before := time.Now(), h.state
	h.choose(s.shared, now)
	if !h.state.equal(before) {
		s.untold[h.owner] = struct{}{}
	}
	switch {
	case h.state.Source != Issued:
		h.cancelOrder()
	case h.cancel == nil && !now.Before(h.due) && s.ctx.Err() == nil:
		ctx, cancel := context.WithCancel(s.ctx)
		h.cancel = cancel
		s.tasks.Go(func() { s.order(ctx, h) })
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// watch settles the hosts whose time has come, and makes every call of changed, with no lock held.
func (s *Store) watch() {
	for {
		owners, sleep := s.review()
		for owner := range owners {
			if s.changed != nil {
				s.changed(owner)
			}
		}
		select {
		case <-s.ctx.Done():
			return
		case <-s.wake:
		case <-time.After(sleep):
		}
	}
}

func (s *Store) review() (untold map[string]struct{}, sleep time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, sleep := time.Now(), maxSleep
	for _, h := range s.hosts {
		if !h.review.IsZero() && !now.Before(h.review) {
			s.settleLocked(h)
		}
		if !h.review.IsZero() {
			sleep = min(sleep, h.review.Sub(now))
		}
	}
	untold, s.untold = s.untold, map[string]struct{}{}
	return untold, sleep
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
