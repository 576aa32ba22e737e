package pool

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// A rig is a pool on a fake clock, with instances that change state only when the test says so.
// synctest fails a test that leaves a goroutine behind.
type rig struct {
	*testing.T
	set     *Set
	pool    *Pool
	changes atomic.Int32

	mu        sync.Mutex
	instances []*instance
	warm      bool
}

type instance struct {
	doubt    bool
	report   func(backend.State)
	stubborn atomic.Bool // it ignores the request to end
	signaled atomic.Bool
	gone     atomic.Bool
	memory   atomic.Int64
	began    time.Time
	cores    atomic.Int64
}

var key = Key{"default", "hello-00001"}

// asleep describes a revision that has been ready before and is at zero.
func asleep(limit, maxScale int) Config {
	return Config{
		Limit: limit, Timeout: 5 * time.Minute, Reachable: true, Proven: true,
		Scale: scale.Settings{
			Metric: scale.Concurrency, Target: 70, StableWindow: time.Minute, PanicWindow: 6 * time.Second,
			PanicThreshold: 2, UpRate: 1000, DownRate: 2, Initial: 1, Max: maxScale,
		},
	}
}

func withPool(t *testing.T, config Config, test func(*rig)) { withBudget(t, Unlimited, config, test) }

// beside adds the pool of another revision.
func (r *rig) beside(name string, config Config) *rig {
	other := &rig{T: r.T, set: r.set}
	other.pool = r.set.Add(Key{"default", name}, other, config, func() {})
	synctest.Wait()
	return other
}

func withBudget(t *testing.T, limit Room, config Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, set: NewSet(limit)}
		defer func() {
			now, cancel := context.WithCancel(context.Background())
			cancel()
			r.set.Close(now)
		}()
		r.pool = r.set.Add(key, r, config, func() { r.changes.Add(1) })
		test(r)
	})
}

func (r *rig) Start(doubt bool, report func(backend.State)) backend.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.instances = append(r.instances, &instance{doubt: doubt, report: report, began: time.Now()})
	return r.instances[len(r.instances)-1]
}

func (r *rig) KeepWarm(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warm = on
}

func (i *instance) Dial(context.Context) (net.Conn, error) { return nil, errors.ErrUnsupported }

func (i *instance) Usage() (backend.Usage, bool) {
	return backend.Usage{CPU: time.Duration(i.cores.Load()) * time.Since(i.began), Memory: i.memory.Load()}, true
}

func (i *instance) Stop(ctx context.Context) {
	i.signaled.Store(true)
	if i.stubborn.Load() {
		<-ctx.Done()
	}
	i.gone.Store(true)
}

func (r *rig) instance(n int) *instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.instances[n]
}

func (r *rig) report(phase backend.Phase, instances ...int) {
	for _, n := range instances {
		r.instance(n).report(backend.State{Phase: phase})
	}
	synctest.Wait()
}

func (r *rig) configure(change func(*Config)) {
	config := *r.pool.Config()
	change(&config)
	r.pool.Configure(config)
	synctest.Wait()
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expect checks how many instances have ever been started and signaled.
func (r *rig) expect(started, signaled int) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for _, i := range r.instances {
		if i.signaled.Load() {
			n++
		}
	}
	if len(r.instances) != started || n != signaled {
		r.Fatalf("%d instances started and %d signaled, want %d and %d", len(r.instances), n, started, signaled)
	}
}

func (r *rig) expectWarm(want bool) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warm != want {
		r.Fatalf("KeepWarm is %v", r.warm)
	}
}

// A request is a call of Acquire that may still be waiting.
type request struct {
	rig   *rig
	leave context.CancelFunc
	done  atomic.Bool
	slot  Slot
	err   error
}

func (r *rig) request() *request {
	ctx, cancel := context.WithCancel(r.Context())
	q := &request{rig: r, leave: cancel}
	go func() {
		q.slot, q.err = r.pool.AcquireFor(ctx, nil)
		q.done.Store(true)
	}()
	synctest.Wait()
	return q
}

func (q *request) waits() *request {
	q.rig.Helper()
	if synctest.Wait(); q.done.Load() {
		q.rig.Fatalf("the request is not waiting; its error is %v", q.err)
	}
	return q
}

func (q *request) runsOn(n int) Slot {
	q.rig.Helper()
	if synctest.Wait(); !q.done.Load() || q.err != nil || q.slot.member.instance != q.rig.instance(n) {
		q.rig.Fatalf("the request is not on instance %d: done %v, error %v", n, q.done.Load(), q.err)
	}
	return q.slot
}

func (q *request) fails(want error) {
	q.rig.Helper()
	if synctest.Wait(); !q.done.Load() || !errors.Is(q.err, want) {
		q.rig.Fatalf("done %v with error %v, want %v", q.done.Load(), q.err, want)
	}
}
