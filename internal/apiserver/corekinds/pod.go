package corekinds

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// podKind is not among the stored kinds: podView serves it.
var podKind = kind[*corev1.Pod]{
	plural: "pods", empty: &corev1.Pod{}, emptyList: &corev1.PodList{},
	shortNames: []string{"po"}, categories: []string{"all"},
	columns: []column[*corev1.Pod]{
		nameColumn[*corev1.Pod](),
		text("Ready", readyContainers),
		text("Status", podSummary),
		text("Restarts", podRestarts),
		ageColumn[*corev1.Pod](),
		text("IP", func(p *corev1.Pod) string { return cmp.Or(p.Status.PodIP, none) }).wide(),
		text("Node", func(p *corev1.Pod) string { return p.Spec.NodeName }).wide(),
	},
	selectable: func(p *corev1.Pod) fields.Set {
		return fields.Set{
			"spec.hostNetwork":         strconv.FormatBool(p.Spec.HostNetwork),
			"spec.nodeName":            p.Spec.NodeName,
			"spec.restartPolicy":       string(p.Spec.RestartPolicy),
			"spec.schedulerName":       p.Spec.SchedulerName,
			"spec.serviceAccountName":  p.Spec.ServiceAccountName,
			"status.nominatedNodeName": p.Status.NominatedNodeName,
			"status.phase":             string(p.Status.Phase),
			"status.podIP":             p.Status.PodIP,
		}
	},
}

func readyContainers(p *corev1.Pod) string {
	ready := 0
	for _, c := range p.Status.ContainerStatuses {
		if c.Ready {
			ready++
		}
	}
	return fmt.Sprintf("%d/%d", ready, len(p.Spec.Containers))
}

// podSummary names what the Pod waits for, or else its phase.
func podSummary(p *corev1.Pod) string {
	if p.DeletionTimestamp != nil {
		return "Terminating"
	}
	for i, c := range p.Status.InitContainerStatuses {
		if !c.Ready {
			return "Init:" + cmp.Or(trouble(c), fmt.Sprintf("%d/%d", i, len(p.Spec.InitContainers)))
		}
	}
	summary := string(p.Status.Phase)
	for _, c := range p.Status.ContainerStatuses {
		if reason := trouble(c); reason != "" {
			return reason
		}
		if c.State.Waiting != nil {
			summary = c.State.Waiting.Reason
		}
	}
	return summary
}

// trouble is empty for a container that runs or waits for its turn.
func trouble(c corev1.ContainerStatus) string {
	switch waiting := c.State.Waiting; {
	case c.State.Terminated != nil:
		return c.State.Terminated.Reason
	case waiting != nil && waiting.Reason != "PodInitializing" && waiting.Reason != "ContainerCreating":
		return waiting.Reason
	}
	return ""
}

// podRestarts counts those of the init containers until they are all done, and then the others'.
func podRestarts(p *corev1.Pod) string {
	containers := p.Status.ContainerStatuses
	if inits := p.Status.InitContainerStatuses; len(inits) > 0 && !inits[len(inits)-1].Ready {
		containers = inits
	}
	var total int32
	var latest time.Time
	for _, c := range containers {
		total += c.RestartCount
		if last := c.LastTerminationState.Terminated; last != nil && last.FinishedAt.After(latest) {
			latest = last.FinishedAt.Time
		}
	}
	if total == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%s ago)", total, ago(latest))
}
