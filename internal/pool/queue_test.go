package pool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/backend"
)

func TestARequestWakesAndIsHeldThroughTheStart(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		r.expect(0, 0)
		r.expectWarm(true)
		first, second := r.request(), r.request()
		r.expect(1, 0)
		r.expectWarm(false)
		r.instance(0).report(backend.State{Phase: backend.Waiting, Message: "no answer on port 8080"})
		r.pass(2 * time.Minute)
		if got := r.pool.Status(); got != (Status{Desired: 1, Started: 1, Proven: true, Waiting: "no answer on port 8080"}) {
			r.Errorf("status %+v", got)
		}
		first.waits()
		r.report(backend.Ready, 0)
		first.runsOn(0)
		second.runsOn(0)
	})
}

func TestTheQueueIsServedInOrderByWhicheverInstanceIsFree(t *testing.T) {
	withPool(t, asleep(1, 2), func(r *rig) {
		a, b, c, left, d := r.request(), r.request(), r.request(), r.request(), r.request()
		r.report(backend.Ready, 1, 0)
		left.leave()
		left.fails(context.Canceled)
		c.waits()
		a.runsOn(1).Release()
		d.waits()
		c.runsOn(1).Release()
		d.runsOn(1)
		b.runsOn(0)
	})
}

func TestLeavingAtTheMomentOfDispatchLosesNoSlot(t *testing.T) {
	withPool(t, asleep(1, 1), func(r *rig) {
		holder := r.request()
		r.report(backend.Ready, 0)
		for range 200 {
			slot, q := holder.runsOn(0), r.request().waits()
			q.leave()
			slot.Release()
			if synctest.Wait(); q.err == nil {
				q.slot.Release()
			}
			holder = r.request()
		}
		holder.runsOn(0)
		r.request().waits()
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	withPool(t, asleep(1, 1), func(r *rig) {
		first := r.request()
		for range MaxQueue - 1 { // without a goroutine each, which the race detector would make slow
			if _, place, err := r.pool.arrive(); place == nil {
				r.Fatalf("refused within the bound: %v", err)
			}
		}
		r.request().fails(ErrFull)
		first.leave()
		first.fails(context.Canceled)
		r.request().waits()
	})
}

func TestBalance(t *testing.T) {
	for limit, want := range map[int][2]int{0: {2, 2}, 3: {3, 1}, 10: {2, 2}} {
		config := asleep(limit, 0)
		config.Scale.Min = 2
		withPool(t, config, func(r *rig) {
			r.report(backend.Ready, 0, 1)
			taken := map[backend.Instance]int{}
			for range 4 {
				taken[r.request().slot.member.instance]++
			}
			if got := [2]int{taken[r.instance(0)], taken[r.instance(1)]}; got != want {
				r.Errorf("limit %d: got %v, want %v", limit, got, want)
			}
		})
	}
}

func TestAnInstanceThatRefusesIsPassedOver(t *testing.T) {
	config := asleep(1, 2)
	config.Scale.Min = 2
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0, 1)
		refuse := func(slot Slot) {
			slot.Refused(nil)
			slot.Release()
		}
		refuse(r.request().runsOn(0))
		good := r.request().runsOn(1)
		next := r.request().waits()
		r.pass(time.Second)
		refuse(next.runsOn(0))

		next = r.request().waits()
		refuse(good)
		next.runsOn(0) // with no better choice, the request gets to try
	})
}

func TestAFailedRevisionRefusesAtOnceAndHealsAlone(t *testing.T) {
	withPool(t, asleep(1, 0), func(r *rig) {
		a, b := r.request(), r.request()
		r.report(backend.Failed, 0)
		a.waits()
		r.report(backend.Failed, 1)
		a.fails(ErrFailed)
		b.fails(ErrFailed)
		r.request().fails(ErrFailed)
		r.pass(5 * time.Minute)
		r.expect(2, 1)
		if r.pool.Status().Failure == nil {
			r.Error("no failure in the status")
		}

		r.report(backend.Waiting, 0)
		held := r.request().waits()
		r.report(backend.Ready, 0)
		held.runsOn(0)
		if failure := r.pool.Status().Failure; failure != nil {
			r.Errorf("a ready revision has the failure %v", failure)
		}
	})
}

func TestAnUnreadyInstanceTakesNoRequestAndIsNotReplaced(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		first := r.request()
		r.report(backend.Ready, 0)
		first.runsOn(0).Release()
		r.report(backend.Waiting, 0)
		held := r.request()
		r.pass(time.Minute)
		held.waits()
		r.expect(1, 0)
	})
}
