package pods

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/workload"
)

// A snapshot is an instance at one version. Once published it does not change.
type snapshot struct {
	pod        workload.Pod
	version    uint64
	containers []container // the init containers first

	created, placed, stopping time.Time
	// readySince is the last time at which ready changed its answer.
	readySince time.Time
}

type container struct {
	state, last     corev1.ContainerState // both empty before its turn
	ready, wasReady bool                  // in this run
	restarts        int
	// ended is nil before the first run, and closed when the latest run's output is stored.
	ended chan struct{}
}

func (s *snapshot) key() key { return key{s.pod.Revision.Namespace, s.pod.Name} }

func (s *snapshot) inits() int { return len(s.pod.Revision.Spec.InitContainers) }

func (s *snapshot) spec(index int) *corev1.Container {
	if index < s.inits() {
		return &s.pod.Revision.Spec.InitContainers[index]
	}
	return &s.pod.Revision.Spec.Containers[index-s.inits()]
}

func (s *snapshot) ready() bool {
	return !slices.ContainsFunc(s.containers[s.inits():], func(c container) bool { return !c.ready })
}

func (s *snapshot) logSource(index int) logs.Source {
	revision := s.pod.Revision
	service, owned := revision.Labels[servingv1.ConfigurationLabel]
	if !owned {
		service = revision.Name
	}
	return logs.Source{
		Namespace: revision.Namespace, Service: service, Revision: revision.Name,
		Instance: s.pod.Name, Container: s.spec(index).Name, Restart: s.containers[index].restarts,
	}
}

// A Record is how a backend reports on one instance. It is safe for concurrent use. Containers are
// numbered as in workload.Containers, and each call of Running must be followed by one of Ended.
type Record struct {
	view *View

	// The view's lock guards these.
	latest  *snapshot
	hidden  bool
	removed bool
}

// Add shows an instance until its record is removed.
func (v *View) Add(pod workload.Pod) *Record {
	spec, now := &pod.Revision.Spec, time.Now()
	s := &snapshot{pod: pod, containers: make([]container, len(spec.InitContainers)+len(spec.Containers)), created: now, readySince: now}
	if pod.IP != "" {
		s.placed = now
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.publishLocked(change{kind: watch.Added, pod: s})
	return &Record{view: v, latest: s}
}

// update publishes a copy of the latest snapshot, if edit reports that it has changed it.
func (r *Record) update(edit func(*snapshot) bool) {
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	old, next := r.latest, *r.latest
	next.containers = slices.Clone(old.containers)
	if r.removed || !edit(&next) {
		return
	}
	if next.ready() != old.ready() {
		next.readySince = time.Now()
	}
	r.latest = &next
	if !r.hidden {
		r.view.publishLocked(change{watch.Modified, &next, old})
	}
}

// Hide takes a frozen instance out of the view, or brings it back.
func (r *Record) Hide(hidden bool) {
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	if r.removed || r.hidden == hidden {
		return
	}
	r.hidden, r.latest = hidden, new(*r.latest) // a copy, as publishing gives it a version
	kind := watch.Added
	if hidden {
		kind = watch.Deleted
	}
	r.view.publishLocked(change{kind: kind, pod: r.latest})
}

// Placed says that the instance has its network and volumes, so that what kept it from them is past.
func (r *Record) Placed(ip string) {
	r.update(func(s *snapshot) bool {
		if !s.placed.IsZero() {
			return false
		}
		s.pod.IP, s.placed = ip, time.Now()
		clear(s.containers)
		return true
	})
}

// Waiting says why a container does not run.
func (r *Record) Waiting(index int, reason, message string) {
	waiting := corev1.ContainerStateWaiting{Reason: reason, Message: message}
	r.update(func(s *snapshot) bool {
		c := &s.containers[index]
		if c.state.Waiting != nil && *c.state.Waiting == waiting {
			return false
		}
		c.enter(corev1.ContainerState{Waiting: &waiting})
		return true
	})
}

// Running begins a run of a container.
func (r *Record) Running(index int) {
	r.update(func(s *snapshot) bool {
		c := &s.containers[index]
		if c.ended != nil {
			c.restarts++
		}
		c.ended = make(chan struct{})
		c.enter(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
		return true
	})
}

// Ready says whether a running container passes its readiness probe.
func (r *Record) Ready(index int, ready bool) {
	r.update(func(s *snapshot) bool {
		c := &s.containers[index]
		changed := c.ready != ready
		c.ready, c.wasReady = ready, c.wasReady || ready
		return changed
	})
}

// Ended ends a run, whose output must all be stored by now.
func (r *Record) Ended(index, code int, outOfMemory bool, message string) {
	end := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Completed", Message: message, FinishedAt: metav1.Now()}
	if outOfMemory {
		end.Reason = "OOMKilled"
	} else if code != 0 {
		end.Reason = "Error"
	}
	r.update(func(s *snapshot) bool {
		c := &s.containers[index]
		end.StartedAt = c.state.Running.StartedAt
		c.enter(corev1.ContainerState{Terminated: end})
		close(c.ended)
		return true
	})
}

func (c *container) enter(state corev1.ContainerState) {
	if c.state.Terminated != nil {
		c.last = c.state
	}
	c.state, c.ready, c.wasReady = state, false, false
}

// Stopping says that the instance is on its way out.
func (r *Record) Stopping() {
	r.update(func(s *snapshot) bool {
		if !s.stopping.IsZero() {
			return false
		}
		s.stopping = time.Now()
		return true
	})
}

// Remove takes the instance out of the view. Later reports are dropped.
func (r *Record) Remove() {
	r.Stopping()
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	if !r.removed && !r.hidden {
		r.view.publishLocked(change{kind: watch.Deleted, pod: new(*r.latest)})
	}
	r.removed = true
}

// LogSource says where the output of a container's latest run belongs.
func (r *Record) LogSource(index int) logs.Source {
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	return r.latest.logSource(index)
}
