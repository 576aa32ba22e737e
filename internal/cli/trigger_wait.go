package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// triggerMoment is how long create and update look for a trigger to be ready.
const triggerMoment = 5 * time.Second

// passingReasons are those of a trigger that is not ready because what it names is still being made.
var passingReasons = []string{"TargetMissing", "BrokerNotReady", "FunctionNotFound"}

// caveats are the reasons with which a ready trigger does less than its spec suggests.
var caveats = []string{"FunctionIsPublic", "CertificateShared"}

// reportTrigger says how a trigger stands after a change. That it is not ready is no error: the change is made, and the server keeps trying.
func (c *client) reportTrigger(ctx context.Context, k *triggerKind, name string) error {
	var t *triggerView
	ends := time.Now().Add(triggerMoment)
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		obj, err := c.trigger(ctx, k, name)
		if err == nil {
			t, err = viewOf(obj)
		}
		if err != nil {
			return false, err
		}
		ready := readiness(&t.Status.Status, t.Generation)
		return ready.Status != corev1.ConditionUnknown && !slices.Contains(passingReasons, ready.Reason) || time.Now().After(ends), nil
	})
	if err != nil {
		return err
	}
	if ready := readiness(&t.Status.Status, t.Generation); ready.Status == corev1.ConditionTrue {
		c.sayReady(t)
	} else {
		c.warn(fmt.Sprintf("%s is saved, but not ready: %s\nThe server keeps trying; check on it with %s",
			t, oneLine(cmp.Or(ready.Message, ready.Reason, "the server has reported no progress")), c.suggest(c.namespace, "describe", t.String())))
	}
	if t.Status.URL != "" && t.Status.ObservedGeneration == t.Generation {
		_, err = fmt.Fprintln(c.stdout, t.Status.URL)
	}
	return err
}

// awaitTrigger waits for a trigger or a Broker to be ready, and returns its URL if it has one.
func (c *client) awaitTrigger(ctx context.Context, w waitFlags, m manifest) (string, error) {
	// An earlier command may have begun a build, which takes longer than a failure gets to recover.
	if name := specText(m.Unstructured, "function-name"); name != "" {
		if fn, err := c.functions(m.GetNamespace()).Get(ctx, name, metav1.GetOptions{}); err == nil {
			if _, err := c.awaitAddress(ctx, w, fn); err != nil {
				return "", fmt.Errorf("%s is not ready, since %w", m, err)
			}
		}
	}
	status := func(obj *unstructured.Unstructured) *servingv1.Status {
		if t, err := viewOf(obj); err == nil {
			return &t.Status.Status
		}
		return &servingv1.Status{}
	}
	noun := strings.ToLower(m.GetKind())
	describe := c.suggest(m.GetNamespace(), "describe", noun+"/"+m.GetName())
	obj, err := awaitGoal(ctx, c, w, followingAs[*unstructured.Unstructured](m.api()), goal[*unstructured.Unstructured]{
		noun: noun, name: m.GetName(), condition: servingv1.ConditionReady,
		status: status, inspect: describe, diagnose: func(*unstructured.Unstructured) string { return describe },
	})
	if err != nil {
		return "", err
	}
	t, err := viewOf(obj)
	if err != nil {
		return "", err
	}
	c.sayReady(t)
	return t.Status.URL, nil
}

// sayReady passes on the caveats, such as that a function with a password is open at its own URL.
func (c *client) sayReady(t *triggerView) {
	c.say("%s is ready", t)
	for _, condition := range t.Status.Conditions {
		if slices.Contains(caveats, condition.Reason) {
			c.warn(t.String() + ": " + oneLine(condition.Message))
		}
	}
}
