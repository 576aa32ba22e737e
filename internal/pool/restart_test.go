package pool

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/backend"
)

func atLeast(n int) Config {
	config := asleep(0, 0)
	config.Scale.Min = n
	return config
}

func (r *rig) expectRestart(done, failed bool) {
	r.Helper()
	synctest.Wait()
	if got := r.pool.Status().Restart; got.Done != done || (got.Failure != nil) != failed {
		r.Fatalf("the restart is %+v", got)
	}
}

func TestRestartReplacesEachInstanceOnceItsSuccessorIsReady(t *testing.T) {
	withPool(t, atLeast(2), func(r *rig) {
		r.report(backend.Ready, 0, 1)
		r.pool.Restart("a")
		r.pool.Restart("a")
		r.expect(3, 0)
		r.report(backend.Ready, 2)
		r.expect(4, 1)
		r.expectRestart(false, false)
		r.report(backend.Ready, 3)
		r.expect(4, 2)
		r.expectRestart(true, false)
	})
}

func TestFailedRestartKeepsTheOldInstances(t *testing.T) {
	withPool(t, atLeast(1), func(r *rig) {
		r.report(backend.Ready, 0)
		r.pool.Restart("a")
		r.report(backend.Failed, 1)
		r.expectRestart(true, true)
		r.expect(2, 1)
		r.request().runsOn(0)
	})
}

func TestRestartWithNoRoomHoldsRequests(t *testing.T) {
	withBudget(t, Room{1, 1}, atLeast(1), func(r *rig) {
		slot := r.occupy(0)
		r.pool.Restart("a")
		q := r.request().waits()
		r.expect(1, 0)
		r.expectRestart(false, false)
		slot.Release()
		r.expect(2, 1)
		r.report(backend.Ready, 1)
		q.runsOn(1)
		r.expectRestart(true, false)
	})
}

func TestRestartAtZeroStartsNothing(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		r.pool.Restart("a")
		r.expectRestart(true, false)
		r.expect(0, 0)
	})
}

func TestPartOfTheInitialScaleIsAFailure(t *testing.T) {
	config := atLeast(2)
	config.Proven = false
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0)
		r.report(backend.Failed, 1)
		if status := r.pool.Status(); status.Failure == nil || status.Proven {
			t.Fatalf("with one of two ready, the status is %+v", status)
		}
		r.report(backend.Ready, 1)
		if status := r.pool.Status(); status.Failure != nil || !status.Proven {
			t.Fatalf("with both ready, the status is %+v", status)
		}
	})
}

func TestRestartKeepsItsRoom(t *testing.T) {
	withBudget(t, Room{1, 1}, atLeast(1), func(r *rig) {
		r.report(backend.Ready, 0)
		r.beside("waiting", atLeast(1))
		r.pool.Restart("a")
		r.pass(10 * time.Minute)
		if s := r.pool.Status(); s.Started == 0 {
			t.Fatalf("%+v", s)
		}
		if r.instance(1).doubt {
			t.Error("requests wait for a trial, with no old instance left to keep")
		}
	})
}

func TestRestartProves(t *testing.T) {
	config := asleep(0, 0)
	config.Proven = false
	withPool(t, config, func(r *rig) {
		r.report(backend.Failed, 0)
		r.pool.Restart("a")
		r.report(backend.Ready, 1)
		r.pass(10 * time.Minute)
		if s := r.pool.Status(); !s.Proven {
			t.Fatalf("%+v", s)
		}
	})
}

func TestRestartWithOneSpareKeepsCapacity(t *testing.T) {
	withBudget(t, Room{3, 1}, atLeast(2), func(r *rig) {
		r.report(backend.Ready, 0, 1)
		r.pool.Restart("a")
		r.report(backend.Ready, 2)
		if s := r.pool.Status(); s.Ready < 2 {
			t.Fatalf("%+v", s)
		}
	})
}

func TestOnlyInstancesThatWouldTakeOverAreDoubted(t *testing.T) {
	config := asleep(0, 0)
	config.Proven = false
	withPool(t, config, func(r *rig) {
		r.report(backend.Ready, 0)
		r.pool.Restart("a")
		r.report(backend.Ready, 1)
		config.Scale.Min = 2
		r.pool.Configure(config)
		config.Scale.Min, config.Scale.Initial = 0, 0
		lazy := r.beside("with no initial scale", config)
		lazy.request()
		got := []bool{r.instance(0).doubt, r.instance(1).doubt, r.instance(2).doubt, lazy.instance(0).doubt}
		if !slices.Equal(got, []bool{true, true, false, false}) {
			t.Fatalf("of a first instance, a successor, one more, and one for a first request: got %v", got)
		}
	})
}

func TestOnlyAFailureOfConfigurationEndsBeforeAnInstanceIsReady(t *testing.T) {
	config := asleep(0, 0)
	config.Proven = false
	for reason, stands := range map[string]bool{backend.ReasonConfig: false, "ExitCode1": true} {
		withPool(t, config, func(r *rig) {
			r.instance(0).report(backend.State{Phase: backend.Failed, Reason: reason})
			r.report(backend.Creating, 0)
			if status := r.pool.Status(); (status.Failure != nil) != stands || status.Supplied == stands {
				t.Errorf("after %s, the status is %+v", reason, status)
			}
		})
	}
}
