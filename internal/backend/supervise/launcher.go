package supervise

import (
	"cmp"
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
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

	// The keeper's lock guards these.
	wantsWarm bool
	place     *list.Element
	weight    int64 // what it counts for in the sleep budget
	prepared  *preparation
	frozen    *instance

	taken atomic.Int32 // instances that Freeze has taken back, until they wake or have ended

	mu             sync.Mutex
	instances      map[*instance]struct{}
	throttleWarned time.Time
	tasksWarned    time.Time
}

// Launcher returns a launcher for a revision whose status pins its images, and which must not be
// changed afterwards. An instance that is not ready within the deadline has failed.
func (f *Fleet) Launcher(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) *Launcher {
	return &Launcher{fleet: f, revision: revision, sources: sources, deadline: deadline, instances: map[*instance]struct{}{}}
}

// Start thaws the frozen instance, or begins one, in the prepared sandbox if there is one.
func (l *Launcher) Start(doubt bool, report func(backend.State)) backend.Instance {
	l.mu.Lock()
	defer l.mu.Unlock()
	frozen, prepared := l.fleet.warm.take(l)
	if frozen != nil {
		frozen.wake(report)
		return frozen
	}
	i := newInstance(l, doubt, report)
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

// KeepWarm asks for a prepared sandbox, or gives up what is kept.
func (l *Launcher) KeepWarm(on bool) { l.fleet.warm.want(l, on) }

var _ backend.Freezer = (*Launcher)(nil)

// Freeze refuses an instance that has started with a Secret or ConfigMap as it no longer is. It
// would otherwise keep that for good.
func (l *Launcher) Freeze(idle backend.Instance) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := idle.(*instance)
	if i.outdated.Load() || l.preparedWeight() >= l.fleet.options.SleepMemory || i.freezables() == nil {
		return false
	}
	l.fleet.warm.keep(i)
	return true
}

// Discard has a sandbox prepared in place of the frozen instance.
func (l *Launcher) Discard() { l.fleet.warm.discardFrozen(l) }

// Holds reports whether an instance is frozen, or was and has yet to end.
func (l *Launcher) Holds() bool { return l.taken.Load() > 0 }

// Depth implements backend.Sleeper.
func (l *Launcher) Depth() backend.Depth { return l.fleet.warm.depth(l) }

// Refresh takes in a change to a Secret or ConfigMap that the revision reads. Mounted files are
// rewritten, what is kept for a wake is made anew, and a start that failed is tried again.
func (l *Launcher) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fleet.warm.renew(l)
	for i := range l.instances {
		i.outdated.Store(true)
		signal(i.refresh)
	}
}

func (l *Launcher) newPod() workload.Pod {
	pod, account := l.fleet.NewPod(l.revision, l.sources), l.fleet.account(l.revision)
	if api := l.fleet.options.API; api != nil {
		pod.Join(api, account)
	}
	return pod
}

func (f *Fleet) account(revision *servingv1.Revision) *corev1.ServiceAccount {
	if f.options.Account == nil {
		return nil
	}
	return f.options.Account(revision.Namespace, workload.AccountOf(revision))
}

// NewPod names an instance or a workshop.
func (f *Fleet) NewPod(revision *servingv1.Revision, sources workload.Sources) workload.Pod {
	account := f.account(revision)
	return workload.Pod{
		AccountUID: string(cmp.Or(account, &corev1.ServiceAccount{}).UID),
		Revision:   workload.WithPullSecrets(revision, account),
		Sources:    sources,
		Name:       workload.NewName(revision),
		UID:        string(uuid.NewUUID()),
		NodeName:   f.nodeName,
		HostIP:     f.hostIP,
		Capacity:   f.capacity,
	}
}

// signal leaves a token in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
