package pool

import (
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// A freezer takes back every instance that it is offered.
type freezer struct {
	*rig
	frozen backend.Instance
}

func (f *freezer) Freeze(i backend.Instance) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frozen = i
	return true
}

func (f *freezer) Discard() { f.Freeze(nil) }

func (f *freezer) Holds() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.frozen != nil
}

// withFreezer has one instance starting, on a machine with room for no more.
func withFreezer(t *testing.T, test func(*rig, *freezer)) {
	withBudget(t, Room{1, 1}, asleep(0, 0), func(r *rig) {
		f := &freezer{rig: r}
		r.pool = r.set.Add(key, f, asleep(0, 0), func() {})
		r.configure(func(c *Config) { c.Freeze = true })
		r.request().leave()
		test(r, f)
	})
}

func TestTheLastInstanceIsFrozenAndLeavesItsRoom(t *testing.T) {
	withFreezer(t, func(r *rig, f *freezer) {
		r.report(backend.Ready, 0)
		r.pass(3 * time.Minute)
		r.expect(1, 0)
		r.expectWarm(true)
		if status := r.pool.Status(); !f.Holds() || status.Ready+status.Desired > 0 || r.pool.Gone() || len(r.set.activePools()) > 0 {
			t.Errorf("frozen: %v, with the status %+v", f.Holds(), status)
		}
		other := r.beside("other", asleep(0, 0))
		other.request()
		other.expect(1, 0)

		if r.pool.Restart("now"); f.Holds() || !r.pool.Gone() {
			t.Error("a restart has left the frozen instance")
		}
	})
}

func TestAChangeOfMindEndsTheFrozenInstance(t *testing.T) {
	withFreezer(t, func(r *rig, f *freezer) {
		r.report(backend.Ready, 0)
		r.pass(3 * time.Minute)
		held := f.Holds()
		if r.configure(func(c *Config) { c.Freeze = false }); !held || f.Holds() {
			t.Errorf("held before: %v, and after: %v", held, f.Holds())
		}
	})
}

func TestOnlyAReadyInstanceThatMayBeWokenIsFrozen(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"unready":  func(r *rig) { r.report(backend.Waiting, 0) },
		"unrouted": func(r *rig) { r.configure(func(c *Config) { c.Reachable = false }) },
		"unasked":  func(r *rig) { r.configure(func(c *Config) { c.Freeze = false }) },
		"removed":  func(r *rig) { r.set.Remove(key) },
	} {
		withFreezer(t, func(r *rig, f *freezer) {
			r.report(backend.Ready, 0)
			spoil(r)
			r.pass(3 * time.Minute)
			if r.expect(1, 1); f.Holds() {
				t.Errorf("%s: it was frozen", name)
			}
		})
	}
}

func TestASlotSaysHowLongItsRequestWaitedForAStart(t *testing.T) {
	withPool(t, asleep(1, 1), func(r *rig) {
		first := r.request()
		r.pass(time.Second)
		second := r.request()
		r.pass(2 * time.Second)
		r.instance(0).report(backend.State{Phase: backend.Ready, From: backend.Prepared})
		r.pass(time.Second)
		third := r.request()
		for i, q := range []*request{first, second} {
			slot := q.runsOn(0)
			if want := (Start{time.Duration(3-i) * time.Second, backend.Prepared}); slot.Start == nil || *slot.Start != want {
				t.Errorf("request %d: got %v, want %v", i, slot.Start, want)
			}
			slot.Release()
		}
		slot := third.runsOn(0)
		if slot.Release(); slot.Start != nil {
			t.Errorf("a request that waited only for a slot has %v", slot.Start)
		}
	})
}
