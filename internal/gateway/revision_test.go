package gateway

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/scale"
	"rouse.dev/rouse/internal/testenv"
)

// A program is a server that ends at once when closed, as one does that takes no care of SIGTERM.
type program interface {
	Serve(net.Listener) error
	Close() error
}

// A revision launches instances that are servers on loopback.
type revision struct {
	t       *testing.T
	key     pool.Key
	pool    *pool.Pool
	config  pool.Config
	program func() program
	manual  bool // instances wait for the test to run them

	mu        sync.Mutex
	instances []*instance
}

func newRevision(t *testing.T, name string, h2c bool, handler http.HandlerFunc) *revision {
	return &revision{
		t:   t,
		key: pool.Key{Namespace: "default", Name: name},
		program: func() program {
			protocols := new(http.Protocols)
			protocols.SetHTTP1(true)
			protocols.SetUnencryptedHTTP2(h2c)
			return &http.Server{Handler: handler, Protocols: protocols}
		},
		config: pool.Config{
			H2C: h2c, Timeout: 5 * time.Minute, Reachable: true, Proven: true,
			Scale: scale.Settings{
				Metric: scale.Concurrency, Target: 70, StableWindow: time.Hour, PanicWindow: time.Minute,
				PanicThreshold: 2, UpRate: 1000, DownRate: 2, Initial: 1, Max: 1,
			},
		},
	}
}

func limit(n int) func(*revision) { return func(v *revision) { v.config.Limit = n } }

func manual(v *revision) { v.manual = true }

func (v *revision) KeepWarm(bool) {}

func (v *revision) Start(_ bool, report func(backend.State)) backend.Instance {
	i := &instance{revision: v, report: report}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.instances = append(v.instances, i)
	if !v.manual {
		i.starting.Go(i.run)
	}
	return i
}

// instance waits until the pool has started its nth instance.
func (v *revision) instance(n int) (i *instance) {
	v.t.Helper()
	testenv.Eventually(v.t, func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		if len(v.instances) <= n {
			return fmt.Errorf("%d instances have started", len(v.instances))
		}
		i = v.instances[n]
		return nil
	})
	return i
}

func (v *revision) awaitLoad(running, queued int) {
	v.t.Helper()
	testenv.Eventually(v.t, func() error {
		now := v.pool.Snapshot()
		if r, q := now.Running, now.Queued; r != running || q != queued {
			return fmt.Errorf("%d running and %d queued, want %d and %d", r, q, running, queued)
		}
		return nil
	})
}

func (v *revision) setReachable(on bool) {
	config := v.config
	config.Reachable = on
	v.pool.Configure(config)
}

type instance struct {
	revision *revision
	report   func(backend.State)
	starting sync.WaitGroup
	stopped  atomic.Bool
	refusals atomic.Int32

	mu      sync.Mutex
	address string // empty while no program runs
	end     func()
}

// run starts the program, or starts it again, and reports it ready.
func (i *instance) run() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		i.revision.t.Error(err)
		return
	}
	server := i.revision.program()
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	i.mu.Lock()
	i.address, i.end = listener.Addr().String(), func() {
		_ = server.Close()
		serving.Wait()
	}
	i.mu.Unlock()
	i.enter(backend.Ready)
}

func (i *instance) enter(phase backend.Phase) { i.report(backend.State{Phase: phase}) }

// die ends the program and tells the pool nothing.
func (i *instance) die() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.address != "" {
		i.address = ""
		i.end()
	}
}

// Dial never tries a port that the program has given up, since another may have it by now.
func (i *instance) Dial(ctx context.Context) (net.Conn, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.address == "" {
		i.refusals.Add(1)
		return nil, net.ErrClosed
	}
	return new(net.Dialer).DialContext(ctx, "tcp", i.address)
}

func (i *instance) Stop(context.Context) {
	i.stopped.Store(true)
	i.starting.Wait()
	i.die()
}

func (i *instance) awaitStop() {
	i.revision.t.Helper()
	await(i.revision.t, "the instance's stop", i.stopped.Load)
}
