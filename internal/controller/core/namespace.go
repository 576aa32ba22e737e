package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// namespaceCleaner deletes what a terminating namespace holds, and then lets the namespace go.
type namespaceCleaner struct {
	client    client.Client
	live      client.Reader
	discovery discovery.DiscoveryInterface
	metadata  metadata.Interface
}

func setupNamespaces(mgr manager.Manager) (err error) {
	c := &namespaceCleaner{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	enqueue := func(ns client.Object, q queue) {
		if ns.GetDeletionTimestamp() != nil {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(ns)}, settle)
		}
	}
	return builder.ControllerManagedBy(mgr).Named("namespace-cleaner").
		WithOptions(controller.Options{MaxConcurrentReconciles: 2, SkipNameValidation: new(true)}).
		Watches(&corev1.Namespace{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { enqueue(e.Object, q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { enqueue(e.ObjectNew, q) },
		}).Complete(c)
}

func (c *namespaceCleaner) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// A cached copy could be that of an earlier namespace of the same name.
	ns := &corev1.Namespace{}
	if err := c.live.Get(ctx, req.NamespacedName, ns); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if ns.DeletionTimestamp == nil || !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return reconcile.Result{}, nil
	}
	found, err := c.sweep(ctx, ns.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	if len(found) > 0 {
		// What outlasts a sweep is held by a finalizer, perhaps for days.
		result.RequeueAfter = min(max(time.Since(ns.DeletionTimestamp.Time)/8, settle), 30*time.Second)
		err = c.explain(ctx, ns, found)
	} else {
		ns.Spec.Finalizers = slices.DeleteFunc(ns.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
		err = c.client.SubResource("finalize").Update(ctx, ns)
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	return result, nil
}

// sweep deletes everything in the namespace, and returns the resources of which it found any.
func (c *namespaceCleaner) sweep(ctx context.Context, namespace string) (found []string, err error) {
	lists, err := c.discovery.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "deletecollection"}}, lists))
	if err != nil {
		return nil, err
	}
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for resource := range resources {
		objects := c.metadata.Resource(resource).Namespace(namespace)
		list, err := objects.List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) > 0 {
			found = append(found, resource.GroupResource().String())
			err = objects.DeleteCollection(ctx, background, metav1.ListOptions{})
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("deleting %s: %w", resource.GroupResource(), err)
		}
	}
	slices.Sort(found)
	return found, nil
}

// explain puts what the namespace waits for where `kubectl describe` shows it.
func (c *namespaceCleaner) explain(ctx context.Context, ns *corev1.Namespace, found []string) error {
	message := "Waiting for these to be deleted; if they stay, look at their finalizers: " + strings.Join(found, ", ")
	if len(ns.Status.Conditions) > 0 && ns.Status.Conditions[0].Message == message {
		return nil
	}
	ns.Status.Conditions = []corev1.NamespaceCondition{{
		Type: corev1.NamespaceContentRemaining, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "SomeResourcesRemain", Message: message,
	}}
	return c.client.Status().Update(ctx, ns)
}
