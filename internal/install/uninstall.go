package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// managed selects what the controller has made.
const managed = "app.kubernetes.io/managed-by=rouse"

// Kept says what Uninstall leaves.
const Kept = "Kept: the CRDs, your Services, Functions and other objects, the namespace " + Namespace + " with its settings, and the claims of " + store + " and " + events +
	". Nothing answers requests until Rouse is installed again; --s3, --nats, --replicas, --service-type and --pull-secret must then be given anew."

// Uninstall deletes the platform and what it made, and calls removed with the name of each object. It can be
// repeated. ctx bounds it all; wait says whether it lets the controller end before it clears up after it.
func (c *Cluster) Uninstall(ctx context.Context, dryRun, wait bool, removed func(name string)) error {
	var options metav1.DeleteOptions
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	seen := map[string]bool{}
	remove := func(kind, namespace, name string) error {
		shown := title(kind, name)
		if namespace != "" && namespace != Namespace {
			shown += " in " + namespace
		}
		if err := c.in(kind, namespace).Delete(ctx, name, options); apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w\nRun this command again to remove the rest", shown, err)
		}
		if !seen[shown] {
			seen[shown] = true
			removed(shown)
		}
		return nil
	}

	objects, err := buildBase()
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, isKind("Namespace", "CustomResourceDefinition", "PersistentVolumeClaim"))
	// With nothing behind them, the first three would fail every write of Rouse's kinds, and discovery.
	first := []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService", "Deployment"}
	slices.SortStableFunc(objects, func(a, b *object) int { return rank(first, a) - rank(first, b) })
	for _, obj := range objects {
		if err := remove(obj.GetKind(), obj.GetNamespace(), obj.GetName()); err != nil {
			return err
		}
	}
	// A controller that still runs could make again what is deleted below.
	if wait && !dryRun {
		if lacking := c.poll(ctx, controller, c.controllerEnded); errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		} else if lacking != "" {
			return fmt.Errorf("%s has not stopped in time; run this command again to remove the rest, with --wait=false if its node is down", controller)
		}
	}
	if !dryRun {
		// A gateway would wait a minute for the controller to let it go.
		err := c.in("Pod", Namespace).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(10))}, podsOf(gateway))
		if err != nil {
			return err
		}
	}
	// Certificates go before Secrets, which cert-manager would make again.
	for _, made := range []struct {
		kind, namespace string
		names           []string
	}{
		{kind: "Ingress", namespace: Namespace},
		{kind: "HTTPRoute", namespace: Namespace},
		{kind: "Certificate", namespace: Namespace},
		{kind: "Secret", namespace: Namespace, names: []string{"rouse-keys", "rouse-webhook"}},
		{kind: "EndpointSlice"},
		{kind: "Pod"},
	} {
		for _, name := range made.names {
			if err := remove(made.kind, made.namespace, name); err != nil {
				return err
			}
		}
		found, err := c.in(made.kind, made.namespace).List(ctx, labelled(managed))
		if apierrors.IsNotFound(err) { // the cluster has no such kind
			continue
		} else if err != nil {
			return err
		}
		for _, obj := range found.Items {
			if obj.GetDeletionTimestamp() != nil {
				continue
			}
			if err := remove(made.kind, obj.GetNamespace(), obj.GetName()); err != nil {
				return err
			}
		}
	}
	return remove("Lease", Namespace, controller)
}

// rank puts the kinds that are not listed last.
func rank(kinds []string, obj *object) int {
	if i := slices.Index(kinds, obj.GetKind()); i >= 0 {
		return i
	}
	return len(kinds)
}

func (c *Cluster) controllerEnded(ctx context.Context) (string, error) {
	pods, err := list[corev1.Pod](ctx, c.in("Pod", Namespace), podsOf(controller))
	if len(slices.DeleteFunc(pods, ended)) > 0 {
		return "waiting for its Pods to end", nil
	}
	return "", err
}
