package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// waitFlags say whether, and for how long, a command waits for its change to take effect.
type waitFlags struct {
	enabled bool
	timeout time.Duration
}

func (w *waitFlags) register(cmd *cobra.Command, until string) {
	cmd.Flags().BoolVar(&w.enabled, "wait", true, "wait until "+until)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 10*time.Minute, "how long to wait; 0 means no limit")
}

func (w waitFlags) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, w.timeout)
}

// await returns the service once the condition is True for its current spec, and fails as soon as it is False.
func (c *client) await(ctx context.Context, w waitFlags, namespace, name string, condition servingv1.ConditionType) (*servingv1.Service, error) {
	ctx, cancel := w.bound(ctx)
	defer cancel()
	var svc *servingv1.Service
	var progress string
	err := c.followService(ctx, namespace, name, func(seen *servingv1.Service) (bool, error) {
		if seen == nil || seen.DeletionTimestamp != nil {
			return false, fmt.Errorf("service %s was deleted meanwhile; create it again once it is gone", name)
		}
		if svc = seen; svc.Status.ObservedGeneration != svc.Generation {
			return false, nil
		}
		state := svc.Status.Condition(condition)
		why := cmp.Or(state.Message, state.Reason)
		switch {
		case state.Status == corev1.ConditionFalse:
			return false, fmt.Errorf("service %s failed: %s\nFor more, run %s or %s", name, why,
				c.suggest(namespace, "describe", name), c.suggest(namespace, "logs", name))
		case state.Status == corev1.ConditionTrue:
			return true, nil
		case why != "" && why != progress:
			progress = why
			c.say("%s: %s", name, why)
		}
		return false, nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("service %s is not ready after %v (%s); the change stands, so check on it with %s, or raise --timeout",
			name, w.timeout, cmp.Or(progress, "the server has reported no progress"), c.suggest(namespace, "describe", name))
	}
	return svc, err
}

// followService passes done each state of a service, nil if it does not exist, until done returns
// true or an error. Unlike an informer, it fails when the server goes away.
func (c *client) followService(ctx context.Context, namespace, name string, done func(*servingv1.Service) (bool, error)) error {
	services := c.services(namespace)
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		opts := metav1.ListOptions{FieldSelector: "metadata.name=" + name}
		list, err := services.List(ctx, opts)
		if err != nil {
			return false, err
		}
		if len(list.Items) == 0 {
			return done(nil)
		}
		if ok, err := done(&list.Items[0]); ok || err != nil {
			return ok, err
		}
		opts.ResourceVersion = list.ResourceVersion
		watcher, err := services.Watch(ctx, opts)
		if err != nil {
			return false, err
		}
		_, err = watchtools.UntilWithoutRetry(ctx, watcher, func(event watch.Event) (bool, error) {
			if svc, ok := event.Object.(*servingv1.Service); ok && event.Type != watch.Deleted {
				return done(svc)
			}
			return false, watchtools.ErrWatchClosed // the next list tells a deletion from a broken watch
		})
		if errors.Is(err, watchtools.ErrWatchClosed) {
			return false, nil
		}
		return err == nil, cmp.Or(ctx.Err(), err)
	})
}

// awaitReady waits for a service to be Ready, and says so if its newest revision is left without requests.
func (c *client) awaitReady(ctx context.Context, w waitFlags, namespace, name string) (*servingv1.Service, error) {
	svc, err := c.await(ctx, w, namespace, name, servingv1.ConditionReady)
	if err != nil {
		return nil, err
	}
	newest := svc.Status.LatestReadyRevisionName
	c.say("%s: revision %s is ready", name, newest)
	c.noteIfPinned(svc, newest)
	return svc, nil
}

// noteIfPinned takes the name of the newest revision, or "" if that is not known yet.
func (c *client) noteIfPinned(svc *servingv1.Service, newest string) {
	for _, t := range svc.Spec.Traffic {
		if share(t) > 0 && (t.RevisionName == "" || t.RevisionName == newest) {
			return
		}
	}
	c.say("%s: traffic is pinned, so %s gets none of it; to send it all there, run %s",
		svc.Name, cmp.Or(newest, "the new revision"), c.suggest(svc.Namespace, "traffic", svc.Name, latestTarget+"=100"))
}
