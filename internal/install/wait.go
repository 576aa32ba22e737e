package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

const (
	pollEvery = 500 * time.Millisecond
	// storeGrace is how long the store may lag behind the rest before it gets a warning.
	storeGrace = 20 * time.Second
	// eventsGrace is the same for the event storage, whose Pods are replaced one by one.
	eventsGrace = 90 * time.Second
)

// A check returns what is not yet so, or "".
type check func(context.Context) (lacking string, err error)

// Wait returns once the platform takes Services. When ctx runs out, the error says what was lacking.
func (p *Plan) Wait(ctx context.Context) error {
	c := p.cluster
	for _, step := range []struct {
		subject, inspect string
		check            check
	}{
		{controller, "-n " + Namespace + " describe pods -l " + podsOf(controller).LabelSelector, c.rollout(controller)},
		{gateway, "-n " + Namespace + " describe pods -l " + podsOf(gateway).LabelSelector, c.rollout(gateway)},
		{"APIService " + apiService, "describe apiservice " + apiService, c.apiAvailable},
		{"the webhook", "-n " + Namespace + " logs deployment/" + controller, c.admits(p.chosen.image)},
	} {
		if lacking := c.poll(ctx, step.subject, step.check); errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		} else if lacking != "" {
			return fmt.Errorf("%s is not ready in time: %s\nThe change stands. For more, run `kubectl %s`; to wait on, run this command again", step.subject, lacking, step.inspect)
		}
		c.say("%s is ready", step.subject)
	}
	p.awaitStore(ctx)
	p.awaitOwnStorage(ctx)
	return nil
}

// poll reports each change in what is lacking, and returns the last if ctx ends first. It outlasts errors, since
// those of a webhook or an API that is starting look like any other.
func (c *Cluster) poll(ctx context.Context, subject string, check check) string {
	last := "the server has not answered"
	for said := map[string]bool{}; ; {
		lacking, err := check(ctx)
		switch {
		case err == nil && lacking == "":
			return ""
		case ctx.Err() != nil:
			return last
		case err != nil:
			lacking = err.Error()
		}
		if last = lacking; !said[lacking] {
			said[lacking] = true
			c.say("%s: %s", subject, lacking)
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pollEvery):
		}
	}
}

func (p *Plan) awaitStore(ctx context.Context) {
	c := p.cluster
	ctx, cancel := context.WithTimeout(ctx, storeGrace)
	defer cancel()
	if p.chosen.s3 == "" {
		claim, _ := get[corev1.PersistentVolumeClaim](ctx, c.in("PersistentVolumeClaim", Namespace), store)
		if claim != nil && lacksClass(*claim) {
			c.say("Warning: functions do not work yet, though services do: the claim %s has no storage class. "+
				"Give the cluster a default one, or run this command again with --s3 s3://BUCKET/PREFIX", store)
			return
		}
	}
	if lacking := c.poll(ctx, store, c.rollout(store)); lacking != "" {
		c.say("Warning: functions do not work until %s is ready, though services do: %s", store, lacking)
		return
	}
	c.say("%s is ready", store)
}

func lacksClass(claim corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && ptr.Deref(claim.Spec.StorageClassName, "") == ""
}

func (c *Cluster) rollout(name string) check {
	return func(ctx context.Context) (string, error) {
		d, err := get[appsv1.Deployment](ctx, c.in("Deployment", Namespace), name)
		if err != nil || d == nil {
			return "its Deployment is gone", err
		}
		wanted, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
		if status.ObservedGeneration >= d.Generation && status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted {
			return "", nil
		}
		for _, condition := range status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				return condition.Message, nil
			}
		}
		return c.troubleOf(ctx, name)
	}
}

// troubleOf says why a part has not rolled out.
func (c *Cluster) troubleOf(ctx context.Context, name string) (string, error) {
	pods, err := list[corev1.Pod](ctx, c.in("Pod", Namespace), podsOf(name))
	// The newest Pod comes first, as an older one may have the fault that this rollout mends.
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range pods {
		if why := trouble(pod); why != "" {
			return why, nil
		}
	}
	return "rolling out", err
}

// trouble says why a Pod is not ready, or "" if it is, or is on its way out.
func trouble(pod corev1.Pod) string {
	if pod.DeletionTimestamp != nil || ended(pod) {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "no node takes its Pod: " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting, exit := container.State.Waiting, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.Ready:
		case waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, waiting.Reason):
			return fmt.Sprintf("cannot pull its image (%s); check --image and --pull-secret", cmp.Or(waiting.Message, waiting.Reason))
		case exit != nil:
			message := strings.TrimSpace(exit.Message)
			return fmt.Sprintf("its program ended with status %d: %s", exit.ExitCode, cmp.Or(message[strings.LastIndex(message, "\n")+1:], exit.Reason))
		case waiting != nil && waiting.Message != "":
			return waiting.Reason + ": " + waiting.Message
		case waiting != nil:
			return "a Pod waits for its image, volumes or network"
		default:
			return "a Pod runs, and is not ready yet"
		}
	}
	return ""
}

func (c *Cluster) apiAvailable(ctx context.Context) (string, error) {
	service, err := get[apiregistrationv1.APIService](ctx, c.in("APIService", ""), apiService)
	if err != nil || service == nil {
		return "it is gone", err
	}
	// The server's own check of availability does not verify certificates, though its requests do.
	if len(service.Spec.CABundle) == 0 {
		return "the controller has not given it a caBundle", nil
	}
	for _, condition := range service.Status.Conditions {
		if condition.Type == apiregistrationv1.Available && condition.Status == apiregistrationv1.ConditionTrue {
			return "", nil
		} else if condition.Message != "" {
			return condition.Message, nil
		}
	}
	return "the server has not checked it yet", nil
}

// admits tries a Service as a dry run. The platform's image is one that the cluster's policies are known to allow.
func (c *Cluster) admits(image string) check {
	return func(ctx context.Context) (string, error) {
		probe := &object{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{
			"containers": []any{map[string]any{"image": image}},
		}}}}}
		probe.SetGroupVersionKind(servingv1.GroupVersion.WithKind("Service"))
		probe.SetName("rouse-install-check")
		created, err := c.api.Resource(servingv1.GroupVersion.WithResource("services")).Namespace(Namespace).
			Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return "", err
		}
		// A create also passes while the server has not yet loaded the webhook's configuration.
		if _, defaulted, _ := unstructured.NestedFieldNoCopy(created.Object, "spec", "traffic"); !defaulted {
			return "a trial Service came back without its defaults", nil
		}
		return "", nil
	}
}
