package podbuild

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/builder"
	"rouse.dev/rouse/internal/store"
)

const (
	poll = 200 * time.Millisecond
	// stall is how long a Pod may lack a node or a volume. It lets an autoscaler see the Pod.
	stall = 20 * time.Second
	// maxStream bounds one reading of the log, which would hang if the node went away.
	maxStream = time.Minute
)

// await copies the Pod's log until there is a result, or a reason why none will come. It outlasts an
// API server or a store that is away.
func (r *run) await(ctx context.Context) (*builder.Result, error) {
	began, said := time.Now(), false
	for {
		gone := r.refresh(ctx)
		state := r.state()
		ended := gone || state.Terminated != nil || r.pod.Status.Phase == corev1.PodFailed || r.pod.Status.Phase == corev1.PodSucceeded
		if ended || state.Running != nil {
			whole := gone || r.copyLog(ctx, !ended)
			switch result, err := r.result(ctx); {
			case err == nil:
				if !whole {
					r.copyLog(ctx, false)
				}
				return result, nil
			case errors.As(err, new(store.AwayError)):
			case !errors.Is(err, fs.ErrNotExist):
				return nil, fmt.Errorf("the build's result cannot be read: %w", err)
			case ended:
				return nil, r.whyEnded(gone)
			}
		} else {
			if reason := unscheduled(r.pod); reason != "" && !said {
				said = true
				fmt.Fprintln(r.output, "Waiting for a node:", reason)
			}
			if err := r.whyStuck(ctx, time.Since(began)); err != nil {
				return nil, build.PlaceError{Err: err}
			}
		}
		pause := poll
		if time.Since(began) > stall && state.Running == nil {
			pause = 10 * poll
		}
		if !sleep(ctx, pause) {
			return nil, ctx.Err()
		}
	}
}

// refresh keeps what was last known if the API cannot say.
func (r *run) refresh(ctx context.Context) (gone bool) {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	pod, err := r.pods.Get(ctx, r.pod.Name, metav1.GetOptions{})
	if err != nil || pod.UID != r.pod.UID {
		return err == nil || apierrors.IsNotFound(err)
	}
	r.pod = pod
	return pod.DeletionTimestamp != nil
}

func (r *run) state() corev1.ContainerState {
	for _, status := range r.pod.Status.ContainerStatuses {
		if status.Name == buildContainer {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// copyLog goes on where it left off, and reports whether it came to the log's end.
func (r *run) copyLog(ctx context.Context, follow bool) bool {
	limit := brief
	if follow {
		limit = maxStream
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	log, err := r.pods.GetLogs(r.pod.Name, &corev1.PodLogOptions{Container: buildContainer, Follow: follow}).Stream(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = log.Close() }()
	if _, err := io.CopyN(io.Discard, log, r.copied); err != nil {
		return false
	}
	n, err := io.Copy(r.output, log)
	r.copied += n
	return err == nil
}

func (r *run) result(ctx context.Context) (*builder.Result, error) {
	text, err := r.read(ctx, r.blob(resultPart), builder.MaxResult)
	if err != nil {
		return nil, err
	}
	result := &builder.Result{}
	return result, json.Unmarshal(text, result)
}

func (r *run) containers() []corev1.ContainerStatus {
	return slices.Concat(r.pod.Status.InitContainerStatuses, r.pod.Status.ContainerStatuses)
}

// whyEnded explains a Pod that has left no result.
func (r *run) whyEnded(gone bool) error {
	if end := r.state().Terminated; end != nil && end.Reason == "OOMKilled" {
		return &build.ToolError{Step: "the build", Err: errors.New("ran out of memory"), Output: "Raise its " + buildResources + "."}
	}
	reason := strings.TrimSpace(r.pod.Status.Message)
	if gone {
		reason = cmp.Or(reason, "it was deleted")
	}
	for _, status := range r.containers() {
		if end := status.State.Terminated; end != nil && end.ExitCode != 0 {
			reason = cmp.Or(reason, strings.TrimSpace(end.Message), fmt.Sprintf("its container %s exited with code %d", status.Name, end.ExitCode))
		}
	}
	return build.PlaceError{Err: fmt.Errorf("the build's Pod has ended with no result: %s", cmp.Or(reason, "see the events of its namespace"))}
}

func unscheduled(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	return ""
}

// whyStuck is nil while a pending Pod is worth waiting for.
func (r *run) whyStuck(ctx context.Context, waited time.Duration) error {
	for _, status := range r.containers() {
		if wait := status.State.Waiting; wait != nil && backend.Hopeless(wait.Reason) != "" {
			return fmt.Errorf("the build's Pod cannot start (%s): %s", wait.Reason, wait.Message)
		}
	}
	if waited < stall {
		return nil
	}
	if reason := unscheduled(r.pod); reason != "" {
		return fmt.Errorf("no node can take the build's Pod: %s", reason)
	}
	// The kubelet tells of a missing volume or network in events alone.
	if slices.ContainsFunc(r.pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
	}) {
		ctx, cancel := context.WithTimeout(ctx, brief)
		defer cancel()
		events, err := r.client.CoreV1().Events(r.pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(r.pod.UID)})
		for i := 0; err == nil && i < len(events.Items); i++ {
			// One failure may have passed since, while a large image is being pulled.
			if event := &events.Items[i]; event.Count > 2 && (event.Reason == "FailedMount" || event.Reason == "FailedCreatePodSandBox") {
				return fmt.Errorf("the build's Pod cannot start (%s): %s", event.Reason, event.Message)
			}
		}
	}
	if waited > maxPending {
		return fmt.Errorf("the build's Pod has not started in %v: see `kubectl get events -n %s`", maxPending, r.pod.Namespace)
	}
	return nil
}
