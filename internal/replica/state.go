package replica

import (
	"context"
	"crypto/tls"
	"net/netip"
	"slices"
	"sync"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/observer"
	"rouse.dev/rouse/internal/pool"
)

// state is what the controller has said. Its maps are bounded by the cluster's objects.
type state struct {
	table    gateway.Table
	pools    *pool.Set
	certs    *certs.Store
	observer *observer.Observer
	owners   map[string]struct{} // only apply uses it

	mu      sync.RWMutex
	whole   bool
	callers map[string]link.Caller
	cluster link.Cluster
	changed chan struct{} // closed and replaced at each update
}

func newState(watcher *observer.Observer) (*state, error) {
	store, err := certs.Open(certs.Options{})
	if err != nil {
		return nil, err
	}
	return &state{pools: pool.NewSet(pool.Unlimited), certs: store, observer: watcher, owners: map[string]struct{}{}, callers: map[string]link.Caller{}, changed: make(chan struct{})}, nil
}

// apply sees to it that a host never leads to a pool that is yet to come, or gone already.
func (s *state) apply(update *link.Update) {
	kept := map[pool.Key]bool{}
	if update.Whole {
		for _, key := range s.pools.Keys() {
			kept[key] = false
		}
	}
	for _, revision := range update.Revisions {
		if kept[revision.Key] = revision.Roster != nil; revision.Roster != nil {
			s.pools.Follow(revision.Key, *revision.Roster)
		}
	}
	if update.Cluster != nil {
		var shared []*tls.Certificate
		for _, cert := range update.Cluster.Shared {
			shared = append(shared, cert.Decode())
		}
		s.certs.SetShared(shared)
		s.observer.Configure(update.Cluster.Exports)
	}
	s.applyOwners(update)
	for key, keep := range kept {
		if !keep {
			s.pools.Remove(key)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if update.Whole {
		s.whole = true
		clear(s.callers)
	}
	for address, caller := range update.Callers {
		if delete(s.callers, address); caller != nil {
			s.callers[address] = *caller
		}
	}
	if update.Cluster != nil {
		s.cluster = *update.Cluster
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *state) applyOwners(update *link.Update) {
	remove := func(name string) {
		s.table.Set(name, nil)
		s.certs.Set(name, nil)
		delete(s.owners, name)
	}
	if update.Whole {
		for name := range s.owners {
			if update.Owners[name] == nil {
				remove(name)
			}
		}
	}
	var blocked []string
	for name, owner := range update.Owners {
		if owner == nil {
			remove(name)
			continue
		}
		var secure []certs.Host
		for _, host := range owner.Secure {
			secure = append(secure, certs.Host{Name: host, Own: owner.Own.Decode()})
		}
		s.certs.Set(name, secure)
		if s.owners[name] = struct{}{}; len(s.table.Set(name, owner.Hosts)) > 0 {
			blocked = append(blocked, name)
		}
	}
	// A host has passed from one owner to another, and the first has let go of it by now.
	for _, name := range blocked {
		s.table.Set(name, update.Owners[name].Hosts)
	}
}

// await reports whether a condition came to hold before ctx ended. It is checked under the lock.
func (s *state) await(ctx context.Context, holds func() bool) bool {
	for {
		s.mu.RLock()
		done, changed := holds(), s.changed
		s.mu.RUnlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *state) isWhole() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.whole
}

func (s *state) isProxy(peer netip.Addr) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.callers[peer.String()].Proxy || slices.ContainsFunc(s.cluster.Proxies, func(p netip.Prefix) bool { return p.Contains(peer) })
}

func (s *state) gateways() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.cluster.Gateways
}

func (s *state) storage() link.Storage {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.cluster.Storage
}

func (s *state) challenge(hostAndToken string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.cluster.Challenges[hostAndToken]
}
