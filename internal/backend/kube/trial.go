package kube

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// How long a Pod on trial must stay ready if one of its user's sidecars has no probe, and if one has
// exited. Both allow for a busy kubelet, which tells of an exit some seconds late.
const firstTrial, retrial = 5 * time.Second, 10 * time.Second

// A trial holds back the first readiness of a Pod with several containers. The kubelet calls a container
// with no probe ready whenever it runs, so one that keeps exiting would get its revision the traffic.
type trial struct {
	spec     *servingv1.RevisionSpec
	ends     time.Time // zero while the Pod is not ready
	restarts int32
	why      string // for the user, until it ends
}

// passed takes each change to a Pod. It has recheck called, in another goroutine, when the time is up.
func (t *trial) passed(pod *corev1.Pod, ready bool, recheck func()) bool {
	if !ready {
		t.ends, t.why = time.Time{}, ""
		return false
	}
	// The kubelet may leave out the status in which a container was down.
	if length, restarts, why := t.terms(pod); t.ends.IsZero() || restarts != t.restarts {
		t.ends, t.restarts, t.why = time.Now().Add(length), restarts, why
		time.AfterFunc(length, recheck)
	}
	return !time.Now().Before(t.ends)
}

func (t *trial) terms(pod *corev1.Pod) (length time.Duration, restarts int32, why string) {
	for _, c := range t.spec.Containers {
		i := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Name == c.Name })
		switch {
		case c.Name == t.spec.ServingContainer().Name:
		case i >= 0 && pod.Status.ContainerStatuses[i].RestartCount > 0:
			restarts += pod.Status.ContainerStatuses[i].RestartCount
			length, why = retrial, c.Name+" has exited"
		case c.ReadinessProbe == nil && length == 0:
			length, why = firstTrial, c.Name+" has no readiness probe"
		}
	}
	return length, restarts, fmt.Sprintf("The container %s, so the Pod must first stay ready for %v.", why, length)
}
