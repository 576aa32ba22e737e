package serving

import (
	"strings"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/pool"
)

const progressDeadlineExceeded = "ProgressDeadlineExceeded"

// reportPool writes a pool's state into its revision's status.
func reportPool(revision *servingv1.Revision, state pool.Status) {
	revision.Status.ActualReplicas = new(int32(state.Ready))
	revision.Status.DesiredReplicas = new(int32(state.Desired))
	switch failure := state.Failure; {
	case failure != nil && strings.HasPrefix(failure.Reason, "ExitCode"):
		judge(revision, fine, failed(failure.Reason, "%s", failure.Message))
	case failure != nil:
		judge(revision, failed(failure.Reason, "%s", failure.Message), unknown("Deploying", ""))
	case state.Proven:
		judge(revision, fine, fine)
	case !revision.IsFailed(): // a failure from before a restart stands until an instance is ready
		deploying := unknown("Deploying", "%s", state.Waiting)
		judge(revision, deploying, deploying)
	}
	active := activity(revision, state).as(servingv1.ConditionActive)
	active.Severity = servingv1.SeverityInfo
	revision.Status.Set(active)
}

func activity(revision *servingv1.Revision, state pool.Status) verdict {
	switch {
	case state.Ready > 0:
		return fine
	case state.Desired > 0 && state.Proven:
		return unknown("Queued", "Requests are held while an instance starts.")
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
