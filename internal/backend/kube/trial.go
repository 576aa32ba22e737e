package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// How long a Pod on trial must stay ready: at first, and once a container has been restarted. Both allow
// for a busy kubelet, which tells of an exit some seconds late.
const firstTrial, retrial = 5 * time.Second, 10 * time.Second

// A trial holds back the first readiness of a new revision's Pod. The kubelet calls a container with no
// probe ready whenever it runs, so one that keeps exiting would get its revision the traffic.
type trial struct {
	container string    // the first that has no probe
	ends      time.Time // zero while the Pod is not ready
	restarts  int32
}

// newTrial returns nil for a revision whose containers all have a check of their readiness.
func newTrial(spec *servingv1.RevisionSpec) *trial {
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool {
		return c.ReadinessProbe == nil && c.Name != spec.ServingContainer().Name
	})
	if i < 0 {
		return nil
	}
	return &trial{container: spec.Containers[i].Name}
}

// passed takes each change to a Pod. It has recheck called, in another goroutine, when a trial's time is up.
func (t *trial) passed(pod *corev1.Pod, ready bool, recheck func()) bool {
	var restarts int32
	for _, c := range statuses(pod) {
		restarts += c.RestartCount
	}
	// The kubelet may leave out the status in which a container was down.
	if !ready || restarts != t.restarts {
		t.ends, t.restarts = time.Time{}, restarts
	}
	if ready && t.ends.IsZero() {
		t.ends = time.Now().Add(t.length())
		time.AfterFunc(t.length(), recheck)
	}
	return ready && !time.Now().Before(t.ends)
}

func (t *trial) length() time.Duration {
	if t.restarts > 0 {
		return retrial
	}
	return firstTrial
}

// cause says what a Pod that the kubelet calls ready waits for. It is empty at other times.
func (t *trial) cause() string {
	if t == nil || t.ends.IsZero() {
		return ""
	}
	return "The container " + t.container + " has no readiness probe, so the Pod must first stay up for " + t.length().String() + "."
}
