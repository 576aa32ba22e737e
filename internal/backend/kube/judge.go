package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

const (
	// maxCrashes is how many restarts of a program that has served are waited for with its requests held.
	maxCrashes  = 3
	outOfMemory = "OOMKilled"
)

// judge returns the state that a Pod gives its instance, and whether it must be replaced.
func (b *Backend) judge(l *life, revision *servingv1.Revision) (state backend.State, over bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pod := cmp.Or(l.pod, &corev1.Pod{})
	// Only the node controller takes back a Pod's readiness and leaves that of its containers.
	nodeLost := len(pod.Spec.ReadinessGates) == 0 && holds(pod, corev1.ContainersReady) && !holds(pod, corev1.PodReady)
	ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	switch {
	case l.gone, pod.DeletionTimestamp != nil, nodeLost, ended && l.wasReady:
		return state, true
	case ended:
		return failure(cmp.Or(pod.Status.Reason, "PodFailed"), "The node has ended the Pod: "+pod.Status.Message), true
	}
	state = l.progress(pod, revision)
	if address := l.address(); address != "" {
		state.Endpoint = b.endpoint(l, address)
	}
	return state, false
}

func failure(reason, message string) backend.State {
	return backend.State{Phase: backend.Failed, Reason: reason, Message: message}
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	if pod == nil {
		return nil
	}
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func (l *life) progress(pod *corev1.Pod, revision *servingv1.Revision) (state backend.State) {
	if l.ready && l.address() != "" {
		return backend.State{Phase: backend.Ready}
	}
	if placed := condition(pod, corev1.PodScheduled); placed.Status == corev1.ConditionFalse {
		// The scheduler soon tries again after an error of its own, such as a claim that its cache still lacks.
		return backend.State{NoRoom: placed.Reason != corev1.PodReasonSchedulerError, Reason: placed.Reason, Message: "The Pod has no node yet: " + placed.Message}
	}
	if l.notice != nil {
		state = backend.State{Phase: backend.Waiting, Message: l.notice.Cause}
	}
	for index, c := range statuses(pod) {
		init, waiting := index < len(pod.Status.InitContainerStatuses), cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
		switch end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
		case end != nil && end.Reason == "StartError" && c.State.Running == nil:
			return failure(backend.ReasonCreate, fmt.Sprintf("The container %s cannot start: %s.", c.Name, end.Message))
		case backend.Hopeless(waiting.Reason) != "":
			return failure(backend.Hopeless(waiting.Reason), fmt.Sprintf("The container %s cannot start: %s.", c.Name, waiting.Message))
		case end == nil || init && end.ExitCode == 0:
		case !l.wasReady && !init && endedOnce(&c):
			// The kubelet empties and rewrites the Pod's /etc/hosts as it starts each container, so a sound program
			// may fail to find localhost. Its first restart comes at once.
			state.Message = explain(revision, c.Name, end, false)
		case !l.wasReady && (c.State.Running == nil || !l.mayServe), c.RestartCount > maxCrashes && c.State.Running == nil:
			return failure("ExitCode"+strconv.Itoa(int(end.ExitCode)), explain(revision, c.Name, end, l.wasReady))
		}
		if !init && (c.State.Running != nil || c.RestartCount > 0) {
			state.Phase = backend.Waiting
		}
	}
	if l.trial != nil {
		state.Message = cmp.Or(l.trial.why, state.Message)
	}
	return state
}

// endedOnce reports whether a container that has ended has done so only once.
func endedOnce(c *corev1.ContainerStatus) bool {
	created := c.State.Waiting != nil && c.State.Waiting.Reason == ""
	return c.RestartCount == 0 || c.RestartCount == 1 && (created || c.State.Running != nil)
}

func explain(revision *servingv1.Revision, container string, end *corev1.ContainerStateTerminated, wasReady bool) string {
	subject, logs := "The container "+container, "see `rouse logs "+revision.Labels[servingv1.ConfigurationLabel]+"`"
	serves := container == revision.Spec.ServingContainer().Name
	if serves && len(workload.Containers(&revision.Spec)) == 1 {
		subject = "The program"
	}
	message := fmt.Sprintf("%s exited with code %d: %s.", subject, end.ExitCode, logs)
	switch {
	case end.Reason == outOfMemory:
		message = subject + " was killed for want of memory: raise its limit."
	case serves && !wasReady:
		message = fmt.Sprintf("%s exited with code %d before it was ready: it must keep running and serve on $PORT; %s.", subject, end.ExitCode, logs)
	}
	if words := strings.TrimSpace(end.Message); words != "" {
		message += " Its last output: " + strings.ToValidUTF8(words[max(0, len(words)-backend.MaxLastWords):], "")
	}
	return message
}

// Ending words the last end of a container that is restarted for it. The ID is of the run that has
// ended, and empty if there is nothing to tell.
func Ending(pod *corev1.Pod, status *corev1.ContainerStatus) (id, reason, message string) {
	end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name })
	if end == nil || i < 0 || pod.DeletionTimestamp != nil {
		return "", "", ""
	}
	reason, text := "Exited", fmt.Sprintf("exited with code %d and is restarted: its log and the Pod's events may say why", end.ExitCode)
	switch limit := pod.Spec.Containers[i].Resources.Limits.Memory(); {
	case end.Reason != outOfMemory:
	case limit.IsZero():
		reason, text = outOfMemory, "was killed because its node ran out of memory, and is restarted: give it resources.requests.memory"
	default:
		reason, text = outOfMemory, fmt.Sprintf("ran out of memory at its limit of %s and is restarted: raise resources.limits.memory, or lower containerConcurrency", limit)
	}
	return end.ContainerID, reason, fmt.Sprintf("The container %s of %s %s.", status.Name, pod.Name, text)
}

// warnOfEnds tells of each end once. It keeps the last one's ID in told, by container.
func (l *life) warnOfEnds(told map[string]string, warn func(reason, message string)) {
	l.mu.Lock()
	pod, wasReady := l.pod, l.wasReady
	l.mu.Unlock()
	for _, status := range statuses(pod) {
		if id, reason, message := Ending(pod, &status); id != "" && id != told[status.Name] {
			told[status.Name] = id
			if wasReady {
				warn(reason, message)
			}
		}
	}
}
