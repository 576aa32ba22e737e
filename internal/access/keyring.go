package access

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// fetchPace is the least time between two fetches of one issuer's keys, whatever key IDs clients make up.
	fetchPace = 5 * time.Second
	// Keys are fetched anew after keysFresh. While that fails they serve until keysStale.
	keysFresh, keysStale = 5 * time.Minute, MaxPeriod
)

// A keyring has one issuer's keys. The request that finds them wanting fetches them, and others wait only
// if the present ones will not do.
type keyring struct {
	source keySource
	now    func() time.Time

	mu       sync.Mutex
	keys     []jose.JSONWebKey // replaced, never changed
	fetched  time.Time
	tried    time.Time     // when the last fetch ended
	failure  string        // its error, if any
	fetching chan struct{} // nil unless one is under way; closed at its end
}

// find takes an empty ID for the only key.
func (k *keyring) find(ctx context.Context, id string) (*jose.JSONWebKey, *Refusal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now, found := k.now(), k.lookLocked(id)
	switch under := k.fetching; {
	case under != nil && found == nil:
		k.mu.Unlock()
		select {
		case <-under:
		case <-ctx.Done():
		}
		k.mu.Lock()
		found = k.lookLocked(id)
	case under == nil && (found == nil || now.Sub(k.fetched) >= keysFresh) && now.Sub(k.tried) >= fetchPace:
		k.fetchLocked()
		found = k.lookLocked(id)
	}
	switch {
	case found != nil:
		return found, nil
	case k.failure != "" || k.fetching != nil:
		return nil, errNoKeys
	}
	return nil, errBadToken
}

func (k *keyring) lookLocked(id string) *jose.JSONWebKey {
	i := slices.IndexFunc(k.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id || id == "" && len(k.keys) == 1 })
	if i < 0 || k.now().Sub(k.fetched) >= keysStale {
		return nil
	}
	return &k.keys[i]
}

// fetchLocked lets go of the lock meanwhile. It does not end with its request, as others may wait for it.
func (k *keyring) fetchLocked() {
	k.fetching = make(chan struct{})
	k.mu.Unlock()
	defer func() {
		close(k.fetching)
		k.fetching = nil
	}()
	keys, err := func() ([]jose.JSONWebKey, error) {
		defer k.mu.Lock()
		return k.source.fetch()
	}()
	if k.tried = k.now(); err == nil {
		k.keys, k.fetched, k.failure = keys, k.tried, ""
		return
	}
	if k.failure != err.Error() {
		slog.Warn("cannot fetch an issuer's keys", "issuer", k.source.issuer, "error", err)
	}
	k.failure = err.Error()
}
