package kube

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/sidecar"
)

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
	trial  *trial // nil if there is none, or it is over
	// ready is the latest change that either has told of. The kubelet's comes late, but comes to every leader.
	ready    bool
	wasReady bool
	mayServe bool // it has been ready, or was before this process's time
}

func (l *life) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.kubeletDecides {
		l.ready = holds(l.pod, corev1.PodReady) && (l.notice == nil || l.notice.Ready)
	}
	if l.trial != nil {
		if l.ready = l.trial.passed(l.pod, l.ready, func() { l.update(func() {}) }); l.ready {
			l.trial = nil
		}
	}
	l.wasReady, l.mayServe = l.wasReady || l.ready, l.mayServe || l.ready
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// try puts the Pod on trial, and forgets that it has been ready.
func (l *life) try(spec *servingv1.RevisionSpec) {
	l.update(func() {
		if len(spec.Containers) > 1 {
			l.trial, l.wasReady = &trial{spec: spec}, false
		}
	})
}

func (l *life) see(pod *corev1.Pod) {
	l.update(func() {
		if now := holds(pod, corev1.PodReady); now != holds(l.pod, corev1.PodReady) {
			l.ready = now
		}
		l.pod = pod
		if l.notice != nil && l.notice.Address != l.address() { // of an earlier sandbox, or false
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
