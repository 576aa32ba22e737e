package supervise

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

// A Launcher starts the instances of one revision. It holds nothing until it is used.
type Launcher struct {
	fleet    *Fleet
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
func (f *Fleet) Launcher(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) *Launcher {
	l := &Launcher{fleet: f, revision: revision, sources: sources, deadline: deadline, instances: map[*instance]struct{}{}}
	l.proven.Store(revision.IsReady())
	return l
}

// Start begins an instance, in the prepared sandbox if there is one.
func (l *Launcher) Start(report func(backend.State)) backend.Instance {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, prepared := newInstance(l, report), l.fleet.warm.take(l)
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
func (l *Launcher) KeepWarm(on bool) { l.fleet.warm.want(l, on) }

// Refresh takes in a change to a Secret or ConfigMap that the revision reads. Mounted files are
// rewritten, the prepared sandbox is made anew, and a start that failed is tried again.
func (l *Launcher) Refresh() {
	l.fleet.warm.renew(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.instances {
		signal(i.refresh)
	}
}

func (l *Launcher) newPod() workload.Pod { return l.fleet.NewPod(l.revision, l.sources) }

// NewPod names an instance or a workshop.
func (f *Fleet) NewPod(revision *servingv1.Revision, sources workload.Sources) workload.Pod {
	return workload.Pod{
		Revision: revision,
		Sources:  sources,
		Name:     workload.NewName(revision),
		UID:      string(uuid.NewUUID()),
		NodeName: f.nodeName,
		HostIP:   f.hostIP,
		Capacity: f.capacity,
	}
}

// signal leaves a token in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
