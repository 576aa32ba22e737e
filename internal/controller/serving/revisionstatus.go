package serving

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pool"
)

const progressDeadlineExceeded = "ProgressDeadlineExceeded"

// reportPool writes a pool's state into its revision's status.
func reportPool(revision *servingv1.Revision, state pool.Status, budget pool.Room) {
	reportRestart(&revision.Status.Status, state.Restart)
	revision.Status.ActualReplicas = new(int32(state.Ready))
	revision.Status.DesiredReplicas = new(int32(state.Desired))
	switch failure := state.Failure; {
	case failure != nil && strings.HasPrefix(failure.Reason, "ExitCode"):
		judge(revision, fine, failed(failure.Reason, "%s", failure.Message))
	case failure != nil:
		judge(revision, failed(failure.Reason, "%s", failure.Message), unknown("Deploying", ""))
	case state.Proven:
		judge(revision, fine, fine)
	case state.NoRoom && state.Started == 0:
		judge(revision, noRoom(revision, budget), unknown("Deploying", ""))
	case state.NonePlaced:
		judge(revision, failed(state.Unplaced.Reason, "%s", state.Unplaced.Message), unknown("Deploying", ""))
	case !reachable(revision) && !revision.IsFailed():
		judge(revision, unknown("Superseded", "A later revision became ready first. This one starts if a Route names it."), unknown("", ""))
	// Any other failure, as from before a restart, stands until an instance is ready.
	case !revision.IsFailed(), mended(revision, state):
		deploying := unknown("Deploying", "%s", state.Waiting)
		judge(revision, deploying, deploying)
	}
	active := activity(revision, state).as(servingv1.ConditionActive)
	if state.NoRoom {
		short := noRoom(revision, budget)
		active.Reason, active.Message = short.reason, short.message
	}
	if state.Unplaced != nil {
		active.Reason, active.Message = state.Unplaced.Reason, state.Unplaced.Message
	}
	active.Severity = servingv1.SeverityInfo
	revision.Status.Set(active)
}

// mended reports whether a failed revision has got what it lacked: room, a volume, a Secret or a ConfigMap.
func mended(revision *servingv1.Revision, state pool.Status) bool {
	switch readiness(&revision.Status.Status).reason {
	case corev1.PodReasonUnschedulable, corev1.PodReasonSchedulingGated:
		return state.Started > 0
	case backend.ReasonConfig:
		return state.Supplied
	}
	return false
}

func noRoom(revision *servingv1.Revision, budget pool.Room) verdict {
	_, memory := needs(&revision.Spec)
	size := func(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes>>20<<20, resource.BinarySI) }
	return failed(corev1.PodReasonUnschedulable, "The machine has no room for another instance of %s within its budget of %d instances and %s: "+
		"ask for less memory, lower a min-scale, or raise --max-instances or --max-memory.", size(memory), budget.Instances, size(budget.Memory))
}

// restartAsked returns the ID of a restart that has not ended, or "".
func restartAsked(revision *servingv1.Revision) string {
	id, ended := revision.Annotations[servingv1.RestartedAtAnnotation], revision.Status.Annotations
	if id == ended[servingv1.RestartedAtAnnotation] || id == ended[servingv1.RestartFailedAtAnnotation] {
		return ""
	}
	return id
}

func reportRestart(status *servingv1.Status, restart pool.Restart) {
	if restart.ID == "" {
		return
	}
	status.Annotations = merged(status.Annotations, nil, servingv1.RestartFailedAtAnnotation, servingv1.RestartErrorAnnotation)
	if restart.Failure != nil {
		status.Annotations[servingv1.RestartFailedAtAnnotation] = restart.ID
		status.Annotations[servingv1.RestartErrorAnnotation] = restart.Failure.Message
	} else if restart.Done {
		status.Annotations[servingv1.RestartedAtAnnotation] = restart.ID
	}
}

func activity(revision *servingv1.Revision, state pool.Status) verdict {
	switch {
	case state.Ready > 0:
		return fine
	case state.Desired > 0 && state.Proven:
		return unknown("Queued", "%s", strings.TrimSpace("Requests are held while an instance starts. "+state.Waiting))
	case state.Desired > 0:
		return unknown("Deploying", "")
	case readiness(&revision.Status.Status).reason == progressDeadlineExceeded:
		return failed("TimedOut", "No instance became ready in time.")
	}
	return failed("NoTraffic", "The revision gets no requests.")
}

func judge(revision *servingv1.Revision, resources, container verdict) {
	status := &revision.Status
	status.ObservedGeneration = revision.Generation
	status.Set(resources.as(servingv1.ConditionResourcesAvailable))
	status.Set(container.as(servingv1.ConditionContainerHealthy))
	status.Summarize(servingv1.ConditionResourcesAvailable, servingv1.ConditionContainerHealthy)
}
