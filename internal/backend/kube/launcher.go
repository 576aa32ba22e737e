package kube

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

// A Launcher starts the instances of one revision.
type Launcher struct {
	backend  *Backend
	revision *servingv1.Revision
	sources  workload.Sources
	deadline func() time.Duration
	// restricted says that the namespace has refused a Pod for its security level.
	restricted atomic.Bool
	metrics    metrics

	mu        sync.Mutex
	left      []*life
	instances map[*instance]struct{}
}

// Launcher returns a launcher for a revision whose status pins its images, and which must not be changed
// afterwards. Of the sources it reads only the keys. The cache of Pods must have been filled.
func (b *Backend) Launcher(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) *Launcher {
	l := &Launcher{backend: b, revision: revision, sources: sources, deadline: deadline, instances: map[*instance]struct{}{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	found, _ := b.Pods.GetIndexer().ByIndex(byRevision, revision.Namespace+"/"+string(revision.UID))
	slices.SortFunc(found, func(a, b any) int {
		return a.(*corev1.Pod).CreationTimestamp.Compare(b.(*corev1.Pod).CreationTimestamp.Time)
	})
	for _, obj := range found {
		pod := obj.(*corev1.Pod)
		if hop, ours := b.hopOf(pod); ours && pod.DeletionTimestamp == nil && b.lives[nameOf(pod)] == nil {
			adopted := b.beginLocked(nameOf(pod), hop, kubeletDecides(&revision.Spec))
			adopted.mayServe = true
			adopted.see(pod)
			l.left = append(l.left, adopted)
		}
	}
	return l
}

// Left implements backend.Adopter.
func (l *Launcher) Left() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.left)
}

// Start begins an instance, with a Pod that was left if there is one.
func (l *Launcher) Start(doubt bool, report func(backend.State)) backend.Instance {
	l.mu.Lock()
	defer l.mu.Unlock()
	var adopted *life
	if len(l.left) > 0 {
		adopted, l.left = l.left[0], l.left[1:]
	}
	i := newInstance(l, doubt, report, adopted)
	l.instances[i] = struct{}{}
	go func() { // Stop waits for it
		defer close(i.done)
		i.run(adopted)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.instances, i)
	}()
	return i
}

// KeepWarm does nothing: a Pod cannot be made ahead of its start.
func (*Launcher) KeepWarm(bool) {}

// Refresh has the instances that lack a Secret or ConfigMap look again. Mounted files are the kubelet's to update.
func (l *Launcher) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.instances {
		select {
		case i.refresh <- struct{}{}:
		default:
		}
	}
}
