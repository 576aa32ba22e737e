//go:build linux

package container

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

// A Launcher starts the instances of one revision. It holds nothing until it is used.
type Launcher struct {
	backend  *Backend
	revision *servingv1.Revision
	sources  workload.Sources
	deadline func() time.Duration
	proven   atomic.Bool // an instance has been ready

	// The keeper's lock guards these.
	wantsWarm bool
	place     *list.Element
	prepared  *preparation

	mu             sync.Mutex
	instances      map[*instance]struct{}
	throttleWarned time.Time
}

// Launcher returns a launcher for a revision whose status pins its images, and which must not be
// changed afterwards. An instance that is not ready within the deadline has failed.
func (b *Backend) Launcher(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) *Launcher {
	l := &Launcher{backend: b, revision: revision, sources: sources, deadline: deadline, instances: map[*instance]struct{}{}}
	l.proven.Store(revision.IsReady())
	return l
}

// Start begins an instance, in the prepared sandbox if there is one.
func (l *Launcher) Start(report func(backend.State)) backend.Instance {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, prepared := newInstance(l, report), l.backend.warm.take(l)
	l.instances[i] = struct{}{}
	go func() { // Stop waits for it
		defer close(i.done)
		i.run(prepared)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.instances, i)
	}()
	return i
}

// KeepWarm asks for a prepared sandbox, or gives it up.
func (l *Launcher) KeepWarm(on bool) { l.backend.warm.want(l, on) }

// Refresh takes in a change to a Secret or ConfigMap that the revision reads. Mounted files are
// rewritten, the prepared sandbox is made anew, and a start that failed is tried again.
func (l *Launcher) Refresh() {
	l.backend.warm.renew(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.instances {
		signal(i.refresh)
	}
}

// signal leaves a token in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
