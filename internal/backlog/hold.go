package backlog

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/disk"
)

// Hold lets nothing leave the store until release is called, while events go on coming in. A copy made
// meanwhile therefore has each event, or the reply, result or dead letter that it has left, whichever stream
// was read first.
func (s *Store) Hold() (release func()) { return s.hold.begin() }

// Streams names the streams in the order in which to copy them during a Hold: checkpoints and then results first,
// since what one of those counts as stored must be in a stream that is copied later.
func (s *Store) Streams(ctx context.Context) (names []string, err error) {
	err = s.do(ctx, func(ctx context.Context, js *session) error {
		found := js.StreamNames(ctx)
		for name := range found.Name() {
			names = append(names, name)
		}
		return found.Err()
	})
	rank := func(name string) int {
		kind, _ := splitName(name)
		return -slices.Index([]string{resultsKind, checkpointsKind}, kind)
	}
	slices.SortFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names, err
}

// remove is for all that takes something out of the store, and so may draw on the disk's reserve.
func (s *Store) remove(ctx context.Context, do func() error) error {
	_ = s.Disk.Spare(disk.Chore) // less may do
	return s.hold.remove(ctx, do)
}

func (s *Store) removeIn(ctx context.Context, name string, do func(context.Context, jetstream.Stream) error) error {
	return s.remove(ctx, func() error { return s.in(ctx, name, do) })
}

// A hold makes removals wait. Its zero value lets them through.
type hold struct {
	turn sync.Mutex // of the one holder

	mu       sync.Mutex
	released chan struct{} // nil unless it is held
	removing sync.WaitGroup
}

func (h *hold) begin() (release func()) {
	h.turn.Lock()
	h.mu.Lock()
	h.released = make(chan struct{})
	h.mu.Unlock()
	h.removing.Wait()
	return sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		close(h.released)
		h.released = nil
		h.turn.Unlock()
	})
}

// remove looks at ctx only while it waits.
func (h *hold) remove(ctx context.Context, do func() error) error {
	for {
		h.mu.Lock()
		released := h.released
		if released == nil {
			h.removing.Add(1)
			h.mu.Unlock()
			defer h.removing.Done()
			return do()
		}
		h.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
