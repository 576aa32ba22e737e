package kube

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.dev/rouse/internal/sidecar"
)

const (
	// apiPatience allows for the admission webhooks of others.
	apiPatience            = 35 * time.Second
	minBackoff, maxBackoff = 100 * time.Millisecond, 10 * time.Second
	// The seconds between SIGTERM and SIGKILL for a program that has never served, and for one that is stuck.
	shortGrace, stuckGrace = 10, 2
	// drainPatience bounds the wait for the notice of a sidecar, whose node may be gone.
	drainPatience = 10 * time.Minute
)

// backoff is the wait after the given number of failures in a row.
func backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(minBackoff<<min(failures-1, 16), maxBackoff)
}

// A life is what is known of one Pod, from its kubelet and from its sidecar.
type life struct {
	name types.NamespacedName
	key  string
	hop  hop
	// kubeletDecides says that the Pod has probes or containers that the sidecar cannot see.
	kubeletDecides bool
	changed        chan struct{}

	mu     sync.Mutex
	pod    *corev1.Pod     // nil until the cache has it
	notice *sidecar.Notice // nil until one has come
	gone   bool
	// ready is the latest change that either has told of. The kubelet's comes late, but comes to every leader.
	ready    bool
	wasReady bool
	mayServe bool // it has been ready, or was before this process's time
}

func (l *life) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if change(); l.kubeletDecides {
		l.ready = holds(l.pod, corev1.PodReady) && (l.notice == nil || l.notice.Ready)
	}
	l.wasReady, l.mayServe = l.wasReady || l.ready, l.mayServe || l.ready
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *life) see(pod *corev1.Pod) {
	l.update(func() {
		if now := holds(pod, corev1.PodReady); now != holds(l.pod, corev1.PodReady) {
			l.ready = now
		}
		if l.pod = pod; l.notice != nil && l.notice.Address != l.address() { // of an earlier sandbox, or false
			l.notice, l.ready = nil, holds(pod, corev1.PodReady)
		}
	})
}

// hear reports whether the notice is the first news of the Pod's address. Whoever may read the Pod has
// its token, so the address cannot be changed, and the kubelet's takes its place.
func (l *life) hear(notice sidecar.Notice) (located bool) {
	l.update(func() {
		if known := l.address(); known == "" || known == notice.Address {
			located, l.notice, l.ready = known == "", &notice, notice.Ready
		}
	})
	return located
}

func (l *life) address() string {
	switch {
	case l.pod != nil && l.pod.Status.PodIP != "":
		return l.pod.Status.PodIP
	case l.notice != nil:
		return l.notice.Address
	}
	return ""
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if pod != nil {
		for _, c := range pod.Status.Conditions {
			if c.Type == kind {
				return c
			}
		}
	}
	return corev1.PodCondition{}
}

func holds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return condition(pod, kind).Status == corev1.ConditionTrue
}

// remove deletes a Pod, whose sidecar then drains it. A stuck program would not end at SIGTERM, so it
// is given next to no time once that is done.
func (b *Backend) remove(l *life, stuck bool) {
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.lives, l.name)
	}()
	l.mu.Lock()
	mayServe := l.mayServe
	l.mu.Unlock()
	if !mayServe {
		b.delete(l.name, new(int64(shortGrace)))
		return
	}
	b.delete(l.name, nil)
	for timeUp := time.After(drainPatience); stuck; {
		l.mu.Lock()
		gone, drained := l.gone, l.notice != nil && l.notice.Drained
		l.mu.Unlock()
		if drained {
			b.delete(l.name, new(int64(stuckGrace)))
		}
		if gone || drained {
			return
		}
		select {
		case <-l.changed:
		case <-timeUp:
			return
		}
	}
}

// delete takes nil for the Pod's own grace.
func (b *Backend) delete(name types.NamespacedName, grace *int64) {
	for failures := 1; ; failures++ {
		err := call(context.Background(), func(ctx context.Context) error {
			return b.Client.CoreV1().Pods(name.Namespace).Delete(ctx, name.Name, metav1.DeleteOptions{GracePeriodSeconds: grace})
		})
		if err == nil || apierrors.IsNotFound(err) {
			return
		}
		if failures == 10 {
			slog.Warn("cannot delete a Pod, and will go on trying", "pod", name, "error", err)
		}
		time.Sleep(backoff(failures))
	}
}
