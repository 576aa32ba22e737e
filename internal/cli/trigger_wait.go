package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// triggerMoment is how long create and update look for a trigger to be ready.
const triggerMoment = 5 * time.Second

// passingReasons are those of a trigger that is not ready because what it names is still being made.
var passingReasons = []string{"TargetMissing", "BrokerNotReady"}

// reportTrigger says how a trigger stands after a change. That it is not ready is no error: the change is made, and the server keeps trying.
func (c *client) reportTrigger(ctx context.Context, k *triggerKind, name string) error {
	var t *triggerView
	ends := time.Now().Add(triggerMoment)
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		obj, err := c.triggerAPI(k, c.namespace).Get(ctx, name, metav1.GetOptions{})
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
		c.say("%s is ready", t)
	} else {
		c.warn(fmt.Sprintf("%s is saved, but not ready: %s\nThe server keeps trying; check on it with %s",
			t, printable(cmp.Or(ready.Message, ready.Reason, "the server has reported no progress")), c.suggest(c.namespace, "trigger", k.word, "list")))
	}
	if t.Status.URL != "" && t.Status.ObservedGeneration == t.Generation {
		_, err = fmt.Fprintln(c.stdout, t.Status.URL)
	}
	return err
}
