package pool

import (
	"context"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

func TestDemandStartsAFewInstancesAtATime(t *testing.T) {
	withPool(t, asleep(2, 6), func(r *rig) {
		for range 20 {
			r.request()
		}
		r.expect(maxCreating, 0)
		r.report(backend.Waiting, 0)
		r.expect(maxCreating+1, 0)
		r.report(backend.Waiting, 1, 2, 3, 4)
		r.expect(6, 0)
		r.configure(func(c *Config) { c.Scale.Max = 7 })
		r.expect(7, 0)
	})
}

func TestAWakeStartsTheActivationScale(t *testing.T) {
	config := asleep(0, 0)
	config.Scale.Activation = 3
	withPool(t, config, func(r *rig) {
		r.request()
		r.expect(3, 0)
	})
}

func TestLoadScalesUpAndIdlenessToZero(t *testing.T) {
	config := asleep(0, 0)
	config.Scale.Target = 2
	withPool(t, config, func(r *rig) {
		var requests []*request
		for range 6 {
			requests = append(requests, r.request())
		}
		r.report(backend.Ready, 0)
		r.pass(scale.Interval)
		r.expect(3, 0)
		r.report(backend.Ready, 1, 2)
		for _, q := range requests {
			q.runsOn(0).Release()
		}
		r.pass(58 * time.Second)
		r.expect(3, 0)
		r.pass(10 * time.Second)
		r.expect(3, 3)
		r.expectWarm(true)
		if len(r.set.active) != 0 {
			r.Error("a revision at zero is still on the clock")
		}
		r.request()
		r.expect(4, 3)
	})
}

func TestRPSCountsArrivals(t *testing.T) {
	config := asleep(0, 0)
	config.Scale.Metric, config.Scale.Target, config.Scale.Min = scale.RPS, 5, 1
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0)
		for range 40 {
			r.request().runsOn(0).Release()
		}
		r.pass(scale.Interval)
		r.expect(4, 0)
	})
}

func TestInitialScale(t *testing.T) {
	config := asleep(0, 0)
	config.Proven, config.Scale.Initial = false, 3
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0, 1)
		r.pass(5 * time.Minute)
		r.expect(3, 0)
		if r.pool.Status().Proven {
			r.Fatal("proven with two of three ready")
		}
		r.report(backend.Ready, 2)
		r.pass(5 * time.Minute)
		r.expect(3, 3)
	})
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0, 1)
		before := r.changes.Load()
		r.configure(func(c *Config) { c.Scale.Initial = 2 })
		if !r.pool.Status().Proven || r.changes.Load() == before {
			r.Error("a lowered initial scale that is met went unreported")
		}
	})
	config.Scale.Initial = 0
	withPool(t, config, func(r *rig) {
		if r.expect(0, 0); !r.pool.Status().Proven {
			r.Error("an initial scale of 0 is not proven")
		}
	})
}

func TestTheLeastNeededInstanceGoesFirst(t *testing.T) {
	config := asleep(0, 0)
	config.Scale.Min = 4
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 3)
		r.request().runsOn(3)
		r.report(backend.Ready, 2)
		r.report(backend.Failed, 0)
		for n := range 3 {
			r.configure(func(c *Config) { c.Scale.Min, c.Scale.Max = 0, 3-n })
			if r.expect(4, n+1); !r.instance(n).signaled.Load() {
				r.Fatalf("instance %d is not the one that went", n)
			}
		}
	})
}

func TestAnUnreachableRevisionServesStragglersOnly(t *testing.T) {
	config := asleep(0, 0)
	config.Reachable, config.Scale.Min = false, 3
	withPool(t, config, func(r *rig) {
		r.expectWarm(false)
		q := r.request()
		r.configure(func(*Config) {})
		r.pass(10 * time.Second)
		r.expect(1, 0)
		r.report(backend.Ready, 0)
		q.runsOn(0).Release()
		r.pass(scale.Interval)
		r.expect(1, 1)
	})
}

// busy runs a test on one instance that is serving one request.
func busy(t *testing.T, test func(*rig, Slot)) {
	withPool(t, asleep(1, 1), func(r *rig) {
		q := r.request()
		r.report(backend.Ready, 0)
		test(r, q.runsOn(0))
	})
}

func TestDrain(t *testing.T) {
	t.Run("ends with the last request", func(t *testing.T) {
		busy(t, func(r *rig, slot Slot) {
			queued := r.request()
			r.set.Remove(key)
			queued.fails(ErrClosed)
			r.request().fails(ErrClosed)
			r.pass(4 * time.Minute)
			r.expect(1, 0)
			slot.Release()
			r.expect(1, 1)
		})
	})
	t.Run("ends with the timeout", func(t *testing.T) {
		busy(t, func(r *rig, _ Slot) {
			r.instance(0).stubborn.Store(true)
			r.configure(func(c *Config) { c.Reachable = false })
			r.pass(5 * time.Minute)
			if r.expect(1, 1); r.instance(0).gone.Load() {
				r.Error("killed with no grace")
			}
			if r.pass(minStopGrace); !r.instance(0).gone.Load() {
				r.Error("not killed")
			}
		})
	})
	t.Run("takes no new request", func(t *testing.T) {
		busy(t, func(r *rig, slot Slot) {
			r.configure(func(c *Config) { c.Reachable = false })
			q := r.request()
			slot.Release()
			r.report(backend.Ready, 0)
			q.waits()
			r.report(backend.Ready, 1)
			q.runsOn(1)
		})
	})
}

func TestCloseWaitsForDrainsUntilItsContextEnds(t *testing.T) {
	busy(t, func(r *rig, _ Slot) {
		r.instance(0).stubborn.Store(true)
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		began := time.Now()
		r.set.Close(ctx)
		if took := time.Since(began); took != 10*time.Second || !r.instance(0).gone.Load() {
			r.Errorf("Close returned after %v of fake time; gone: %v", took, r.instance(0).gone.Load())
		}

		config := asleep(0, 0)
		config.Scale.Min = 1
		r.pool = r.set.Add(key, r, config, func() {})
		r.request().fails(ErrClosed)
		r.expect(1, 1)
	})
}

func TestARequestAtAnyMomentOfGoingIdleIsServed(t *testing.T) {
	config := asleep(1, 0)
	config.Scale.StableWindow = 6 * time.Second
	woken := 0
	// The steps include each tick, and the time in which the last instance is still ending.
	for idle := 5 * time.Second; idle <= 12*time.Second; idle += 250 * time.Millisecond {
		withPool(t, config, func(r *rig) {
			r.occupy(0).Release()
			r.instance(0).stubborn.Store(true)
			time.Sleep(idle)
			q := r.request()
			if q.done.Load() {
				q.runsOn(0)
				r.pass(time.Minute)
				if r.instance(0).signaled.Load() {
					t.Errorf("after %v idle, the instance was signaled under its request", idle)
				}
				return
			}
			woken++
			r.report(backend.Ready, 1)
			q.runsOn(1)
		})
	}
	if woken == 0 || woken > 25 {
		t.Errorf("%d of the requests woke the revision, so the steps miss the moment", woken)
	}
}
