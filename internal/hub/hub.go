// Package hub is the controller's end of the link. It tells every gateway the hosts and the instances,
// and passes their reports to the pools.
package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/pool"
)

// A Hub holds what gateways must know. Its methods do not wait for them, but for Await.
type Hub struct {
	pools *pool.Set

	mu       sync.Mutex // may be taken under a pool's lock
	number   uint64
	owners   map[string]*link.Owner
	callers  map[string]*link.Caller
	cluster  link.Cluster
	sessions map[string]*session // by the gateway's address
	moved    chan struct{}       // closed and replaced when Await may have its answer
}

// New returns a hub for the pools of a set.
func New(pools *pool.Set) *Hub {
	return &Hub{pools: pools, owners: map[string]*link.Owner{}, callers: map[string]*link.Caller{}, sessions: map[string]*session{}, moved: make(chan struct{})}
}

// tellLocked notes a change in what each gateway has yet to hear. That is bounded by the whole state.
func (h *Hub) tellLocked(note func(*backlog)) {
	h.number++
	for _, s := range h.sessions {
		note(&s.backlog)
		s.poke()
	}
}

func (h *Hub) moveLocked() {
	close(h.moved)
	h.moved = make(chan struct{})
}

// RevisionChanged says that a pool has come, gone, or may have another roster.
func (h *Hub) RevisionChanged(key pool.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tellLocked(func(b *backlog) { b.revisions[key] = struct{}{} })
}

// SetHosts replaces an owner's hosts. Those named in secure may have a certificate, and own is theirs if not nil.
func (h *Hub) SetHosts(owner string, hosts []gateway.Host, secure []string, own *tls.Certificate) {
	var entry *link.Owner
	if len(hosts) > 0 {
		entry = &link.Owner{Hosts: hosts, Secure: secure, Own: link.Encode(own)}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if store(h.owners, owner, entry) {
		h.tellLocked(func(b *backlog) { b.Owners[owner] = entry })
	}
}

// SetCaller says who has an address. It takes nil for nobody.
func (h *Hub) SetCaller(address string, caller *link.Caller) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if store(h.callers, address, caller) {
		h.tellLocked(func(b *backlog) { b.Callers[address] = caller })
	}
}

func store[V any](in map[string]*V, key string, value *V) (changed bool) {
	changed = !reflect.DeepEqual(in[key], value)
	if in[key] = value; value == nil {
		delete(in, key)
	}
	return changed
}

// ChangeCluster applies a change, which must replace fields and not write into them.
func (h *Hub) ChangeCluster(change func(*link.Cluster)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := h.cluster
	if change(&next); !reflect.DeepEqual(next, h.cluster) {
		h.cluster = next
		h.tellLocked(func(b *backlog) { b.Cluster = &next })
		h.moveLocked()
	}
}

// Gateways returns the addresses of those that are ready. The caller must not change them.
func (h *Hub) Gateways() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cluster.Gateways
}

// Await returns when every gateway that may get requests holds all that has been said so far. If ctx
// ends first, the error is a sentence on what is missing.
func (h *Hub) Await(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for number := h.number; ; {
		err, moved := h.behindLocked(number), h.moved
		if err == nil || ctx.Err() != nil {
			return err
		}
		h.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
}

func (h *Hub) behindLocked(number uint64) error {
	if len(h.cluster.Gateways) == 0 {
		return errors.New("no gateway is ready")
	}
	behind := slices.DeleteFunc(slices.Clone(h.cluster.Gateways), func(address string) bool { return h.sessions[address] != nil })
	for address, s := range h.sessions {
		if s.holds < number {
			behind = append(behind, address)
		}
	}
	if len(behind) > 0 {
		return fmt.Errorf("the gateway at %s has yet to confirm the change", slices.Min(behind))
	}
	return nil
}
