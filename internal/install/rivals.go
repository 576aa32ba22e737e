package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Deployments of Knative Serving that act on its kinds. The last two are from releases before 1.11.
var knativeParts = []string{"activator", "autoscaler", "autoscaler-hpa", "controller", "webhook", "domain-mapping", "domainmapping-webhook"}

// Those of Knative Eventing that act on Brokers, Triggers and PingSources, and the webhooks that the second answers.
var (
	eventingParts = []string{"eventing-controller", "eventing-webhook", "mt-broker-controller", "pingsource-mt-adapter"}
	eventingHooks = []string{"webhook.eventing.knative.dev", "validation.webhook.eventing.knative.dev", "config.webhook.eventing.knative.dev", "sinkbindings.webhook.sources.knative.dev"}
)

// Kubeless's controllers of the triggers that its main one does not run.
var kubelessParts = []string{"kafka-trigger-controller", "nats-trigger-controller", "kinesis-trigger-controller"}

// rivals is what still runs, or is still registered, of the platforms that Rouse replaces.
type rivals struct {
	operators, controllers map[string][]string // Deployments with replicas, by namespace
	pods                   map[string][]string // by namespace
	webhooks               []string
}

// refuseRivals fails beside another controller of the same kinds, as the two would undo each other's work.
func (c *Cluster) refuseRivals(ctx context.Context) error {
	r := rivals{operators: map[string][]string{}, controllers: map[string][]string{}, pods: map[string][]string{}}
	deployments, err := list[appsv1.Deployment](ctx, c.in("Deployment", ""), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments {
		into := r.controllers
		switch {
		case isOperator(&d) && c.operatorServes(ctx):
			into = r.operators
		case !isKnative(&d) && !isEventing(&d) && !isKubeless(&d):
			continue
		}
		if ptr.Deref(d.Spec.Replicas, 1) > 0 {
			into[d.Namespace] = append(into[d.Namespace], d.Name)
		}
		if err := c.findPods(ctx, r, d.Namespace, metav1.FormatLabelSelector(d.Spec.Selector)); err != nil {
			return err
		}
	}
	// Pods outlive a deleted Deployment by their grace period.
	if err := c.findPods(ctx, r, Namespace, "app in ("+strings.Join(knativeParts, ",")+")"); err != nil {
		return err
	}
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		hooks, err := c.in(kind, "").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, hook := range hooks.Items {
			if strings.HasSuffix(hook.GetName(), ".serving.knative.dev") || slices.Contains(eventingHooks, hook.GetName()) {
				r.webhooks = append(r.webhooks, title(kind, hook.GetName()))
			}
		}
	}
	return r.refusal()
}

func isKnative(d *appsv1.Deployment) bool {
	return slices.Contains(knativeParts, d.Name) &&
		(d.Namespace == Namespace || d.Labels[nameLabel] == "knative-serving" || d.Labels["serving.knative.dev/release"] != "")
}

func isEventing(d *appsv1.Deployment) bool {
	return slices.Contains(eventingParts, d.Name) &&
		(d.Namespace == "knative-eventing" || d.Labels[nameLabel] == "knative-eventing" || d.Labels["eventing.knative.dev/release"] != "")
}

func isKubeless(d *appsv1.Deployment) bool {
	return d.Labels["kubeless"] == "controller" || strings.HasSuffix(d.Name, "kubeless-controller-manager") ||
		slices.Contains(kubelessParts, d.Labels["kubeless"]) || slices.Contains(kubelessParts, d.Name)
}

func isOperator(d *appsv1.Deployment) bool { return d.Name == "knative-operator" }

// operatorServes is false only for an operator that is known to have nothing to restore.
func (c *Cluster) operatorServes(ctx context.Context) bool {
	return slices.ContainsFunc([]string{"KnativeServing", "KnativeEventing"}, func(kind string) bool {
		found, err := c.in(kind, "").List(ctx, metav1.ListOptions{Limit: 1})
		return err != nil || len(found.Items) > 0
	})
}

func (c *Cluster) findPods(ctx context.Context, r rivals, namespace, selector string) error {
	pods, err := list[corev1.Pod](ctx, c.in("Pod", namespace), labelled(selector))
	for _, pod := range pods {
		if !ended(pod) && !slices.Contains(r.pods[namespace], pod.Name) {
			r.pods[namespace] = append(r.pods[namespace], pod.Name)
		}
	}
	return err
}

func ended(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (r rivals) refusal() error {
	var steps []string
	step := func(what, command string, names map[string][]string) {
		for _, namespace := range slices.Sorted(maps.Keys(names)) {
			what += "\n       kubectl -n " + namespace + " " + command + " " + strings.Join(slices.Sorted(slices.Values(names[namespace])), " ")
		}
		if len(names) > 0 {
			steps = append(steps, what)
		}
	}
	step("Stop the Knative operator, which would start the rest again:", "scale --replicas=0 deployment", r.operators)
	step("Stop the controllers. Services that sleep, or are reached through Knative's activator, do not answer until their traffic moves to Rouse, "+
		"and triggers pause:",
		"scale --replicas=0 deployment", r.controllers)
	if len(r.webhooks) > 0 {
		steps = append(steps, "Remove Knative's webhooks, which refuse every change once it has stopped:\n       kubectl delete "+strings.Join(r.webhooks, " "))
	}
	step("Wait for their Pods to end:", "wait --for=delete --timeout=15m pod", r.pods)
	if len(steps) == 0 {
		return nil
	}
	text := "nothing was changed: Knative or Kubeless is still active here, and would fight Rouse over the same objects. To hand over:\n"
	for i, what := range append(steps, "Run this command again. It takes over the stored objects as they are.") {
		text += fmt.Sprintf("  %d. %s\n", i+1, what)
	}
	return errors.New(text + "Do not delete their CRDs or the namespace " + Namespace + ", nor uninstall them with `kubectl delete -f`, Helm or the operator: " +
		"your Services, Revisions, Functions, triggers and settings would go too")
}

// noteLeftovers tells of the workloads of an earlier platform. They may still have traffic, so only the operator can remove them.
func (c *Cluster) noteLeftovers(ctx context.Context) {
	exists := func(kind, selector string) bool {
		found, err := c.in(kind, "").List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 1})
		return err == nil && len(found.Items) > 0
	}
	for _, left := range []struct{ platform, selector, more string }{
		{"Knative", "serving.knative.dev/revisionUID", "\n  kubectl delete podautoscalers.autoscaling.internal.knative.dev -A --all\n" +
			"Remove Knative's routes now, while its networking controller still runs to undo them; in a proxy they would win over Rouse's:\n" +
			"  kubectl delete ingresses.networking.internal.knative.dev -A --all"},
		{"Kubeless", "created-by=kubeless", ""},
	} {
		if exists("Deployment", left.selector) {
			c.say("%s's Deployments of your programs are still there, and Rouse does not use them. Once traffic has moved to Rouse, remove them:\n  kubectl delete deployments -A -l %s%s",
				left.platform, left.selector, left.more)
		}
	}
	if exists("CronJob", "created-by=kubeless") {
		c.say("Kubeless's CronJobs are still there, so each tick comes twice. Remove them now:\n  kubectl delete cronjobs -A -l created-by=kubeless")
	}
}
