package pool

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"rouse.dev/rouse/internal/backend"
)

func TestEachFloodedRevisionLeavesSomeForTheNext(t *testing.T) {
	withPool(t, asleep(0, 1), func(r *rig) {
		r.set.requests.total = 1024
		for i, want := range []int{768, 192, 48, 12} {
			p, got := r.beside(fmt.Sprint(i), asleep(0, 1)).pool, 0
			for p.Enter() == nil {
				got++
			}
			if p.Leave(); got != want || p.Enter() != nil || p.Enter() == nil {
				t.Errorf("revision %d got %d requests, want %d and one more for each that leaves", i, got, want)
			}
		}
	})
}

type weight int64

func (w weight) Weight() int64 { return int64(w) }

func (r *rig) requestOf(bytes weight) *request {
	ctx, cancel := context.WithCancel(r.Context())
	q := &request{rig: r, leave: cancel}
	go func() {
		q.slot, q.err = r.pool.AcquireFor(ctx, bytes)
		q.done.Store(true)
	}()
	synctest.Wait()
	return q
}

func TestQueuedBytesAreBoundedAndGivenBack(t *testing.T) {
	const share = MaxQueuedBytes * 3 / 4
	withPool(t, asleep(1, 1), func(r *rig) {
		first, second := r.requestOf(share-1).waits(), r.requestOf(1).waits()
		r.requestOf(1).fails(ErrFull)
		other := r.beside("other", asleep(1, 1))
		other.requestOf(share/4 + 1).fails(ErrFull)
		elsewhere := other.requestOf(share / 4).waits()
		elsewhere.leave()
		second.leave()
		r.report(backend.Ready, 0)
		first.runsOn(0).Release()
		r.requestOf(2 * MaxQueuedBytes).runsOn(0).Release() // which does not wait
		if queued := r.pool.Snapshot().Queued; queued != 0 || r.set.queuedBytes.used.Load() != 0 {
			t.Errorf("%d requests and %d bytes are left", queued, r.set.queuedBytes.used.Load())
		}
	})
}
