package pool

import (
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

func (r *rig) expectNoRoom(want bool) {
	r.Helper()
	synctest.Wait()
	if status := r.pool.Status(); status.NoRoom != want {
		r.Fatalf("the status is %+v", status)
	}
}

// occupy starts instance n with a request, which it returns.
func (r *rig) occupy(n int) Slot {
	r.Helper()
	q := r.request()
	r.report(backend.Ready, n)
	return q.runsOn(n)
}

func TestLongestIdleInstanceMakesRoom(t *testing.T) {
	withBudget(t, Room{2, 1}, asleep(0, 0), func(first *rig) {
		second, third := first.beside("second", asleep(0, 0)), first.beside("third", asleep(0, 0))
		first.occupy(0).Release()
		first.pass(2 * time.Second)
		second.occupy(0).Release()
		third.occupy(0)
		first.expect(1, 1)
		first.expectWarm(true)
		// It stays asleep, though its window has not passed.
		first.pass(20 * time.Second)
		first.expect(1, 1)
		first.expectNoRoom(false)
		second.expect(1, 0)
	})
}

func TestRequestWaitsWhileEveryInstanceIsNeeded(t *testing.T) {
	withBudget(t, Room{1, 1}, asleep(0, 0), func(holder *rig) {
		slot, other := holder.occupy(0), holder.beside("other", asleep(0, 0))
		q := other.request().waits()
		other.expectNoRoom(true)
		holder.expect(1, 0)
		slot.Release()
		holder.pass(time.Second)
		other.report(backend.Ready, 0)
		q.runsOn(0)
		other.expectNoRoom(false)
	})
}

func TestGreedyRevisionGivesUpOneBusyInstance(t *testing.T) {
	withBudget(t, Room{3, 1}, asleep(1, 0), func(greedy *rig) {
		slots := []Slot{greedy.occupy(0), greedy.occupy(1), greedy.occupy(2)}
		extra := greedy.request().waits()
		greedy.expect(3, 0)
		greedy.expectNoRoom(true)

		other := greedy.beside("other", asleep(0, 0))
		q := other.request().waits()
		greedy.pass(5 * time.Second)
		greedy.expect(3, 0) // one is draining
		slots[0].Release()
		greedy.expect(3, 1)
		other.report(backend.Ready, 0)
		q.runsOn(0)
		slots[1].Release()
		extra.runsOn(1)
	})
}

func TestNothingIsEvictedInVain(t *testing.T) {
	sized := func(memory int64, minScale int) Config {
		config := asleep(0, 0)
		config.Memory, config.Scale.Min = memory, minScale
		return config
	}
	withBudget(t, Room{10, 100}, sized(60, 1), func(pinned *rig) {
		pinned.report(backend.Ready, 0)
		small, large := pinned.beside("small", sized(20, 0)), pinned.beside("large", sized(50, 0))
		small.occupy(0).Release()
		large.request().waits()
		pinned.pass(10 * time.Second)
		large.expectNoRoom(true)
		pinned.expect(1, 0)
		small.expect(1, 0)
		pinned.beside("late", sized(20, 0)).occupy(0)
	})
}

func TestNewRevisionTakesOverWithRoomForOneMore(t *testing.T) {
	config := asleep(0, 0)
	config.Scale.Min = 3
	withBudget(t, Room{4, 1}, config, func(old *rig) {
		old.report(backend.Ready, 0, 1, 2)
		config.Proven = false
		next := old.beside("next", config)
		next.report(backend.Ready, 0)
		if !next.pool.Status().Proven || !next.pool.Expect(scale.Demand{Concurrency: 200}) {
			t.Fatalf("the new revision waits: %+v", next.pool.Status())
		}
		old.configure(func(c *Config) { c.Reachable = false })
		next.expect(3, 0)
		next.expectNoRoom(false)
	})
}

func TestExpectStartsInstancesAheadOfTheirLoad(t *testing.T) {
	withPool(t, asleep(0, 0), func(old *rig) {
		old.occupy(0)
		for range 139 {
			old.request()
		}
		old.pass(time.Second)
		next := old.beside("next", asleep(0, 0))
		demand := old.pool.Demand()
		if !next.pool.Expect(scale.Demand{}) || next.pool.Expect(demand) {
			t.Fatal("no load must be expected at once, and a real one must not")
		}
		next.expect(2, 0)
		next.report(backend.Ready, 0, 1)
		if !next.pool.Expect(demand) {
			t.Fatal("two ready instances are not enough")
		}
		next.pass(30 * time.Second)
		next.expect(2, 0)
	})
}

func TestHPAFollowsUsage(t *testing.T) {
	config := asleep(1, 5)
	config.Scale.Min, config.Scale.HPA = 1, scale.HPA{Targets: scale.Load{CPU: 0.4, Memory: 100}, DownWindow: time.Minute}
	withPool(t, config, func(r *rig) {
		r.instance(0).cores.Store(1)
		r.instance(0).memory.Store(150)
		r.occupy(0)
		waiting := r.request().waits()
		r.expect(1, 0)
		waiting.leave()
		r.pass(4 * time.Second)
		r.expect(3, 0)
	})
}

func TestSteadyLoadDoesNotThrash(t *testing.T) {
	config := asleep(1, 0)
	config.Scale.Target = 0.7
	withBudget(t, Room{3, 1}, config, func(a *rig) {
		b := a.beside("b", config)
		a.occupy(0)
		b.occupy(0)
		for range 300 {
			a.pass(time.Second)
			for _, r := range []*rig{a, b} {
				r.report(backend.Ready, len(r.instances)-1)
			}
		}
		if n := len(a.instances) + len(b.instances); n > 4 {
			t.Fatalf("%d starts in 5 minutes", n)
		}
	})
}

func TestEvictionSparesTheOnlyWorkingInstance(t *testing.T) {
	withBudget(t, Room{2, 1}, asleep(1, 0), func(r *rig) {
		r.occupy(0)
		q := r.request()
		r.report(backend.Failed, 1)
		q.waits()
		r.beside("other", asleep(0, 0)).request()
		q.waits()
	})
}

func TestEvictionPrefersTheStartingInstance(t *testing.T) {
	withBudget(t, Room{2, 1}, asleep(1, 0), func(r *rig) {
		r.occupy(0)
		r.request()
		other := r.beside("other", asleep(0, 0))
		other.request()
		r.pass(time.Minute)
		other.expect(1, 0)
	})
}

func TestSlowStopIsNotWaitedForever(t *testing.T) {
	withBudget(t, Room{2, 1}, asleep(0, 0), func(slow *rig) {
		slow.occupy(0).Release()
		slow.instance(0).stubborn.Store(true)
		slow.pass(2 * time.Second)
		slow.beside("idle", asleep(0, 0)).occupy(0).Release()
		other := slow.beside("other", asleep(0, 0))
		other.request()
		slow.pass(50 * time.Second)
		other.expect(1, 0)
	})
}

func TestFreeRoomIsUsedDuringADrain(t *testing.T) {
	sized := func(memory int64, limit int) Config {
		config := asleep(limit, 0)
		config.Memory = memory
		return config
	}
	withBudget(t, Room{10, 100}, sized(40, 1), func(busy *rig) {
		busy.occupy(0)
		busy.occupy(1)
		small := busy.beside("small", sized(10, 0))
		small.occupy(0).Release()
		busy.beside("large", sized(50, 0)).request()
		small.request()
		busy.pass(4 * time.Minute)
		if small.pool.Status().Started == 0 {
			t.Fatal("small has no instance")
		}
	})
}
