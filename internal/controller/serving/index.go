package serving

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/httptrigger"
	"rouse.dev/rouse/internal/workload"
)

// The cache's indexes. With them an event costs the same among thousands of services as alone.
const (
	byOwner         = "owner"         // Revisions and core Services, by their controller's UID
	bySource        = "source"        // Revisions, by the Secrets and ConfigMaps that they read
	byRevision      = "revision"      // Routes, by the revisions in their spec or status
	byConfiguration = "configuration" // Routes, by the Configurations that they follow; Revisions, by their own
	byDomain        = "domain"        // DomainMappings and HTTPTriggers, by host in any namespace
	byTarget        = "target"        // DomainMappings and HTTPTriggers, by the name that they refer to
	bySecret        = "secret"        // DomainMappings and HTTPTriggers, by the Secrets that they read
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	owner := func(obj client.Object) []string {
		if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
			return []string{string(ref.UID)}
		}
		return nil
	}
	return errors.Join(
		indexer.IndexField(ctx, &servingv1.Revision{}, byOwner, owner),
		indexer.IndexField(ctx, &corev1.Service{}, byOwner, owner),
		indexer.IndexField(ctx, &servingv1.Revision{}, bySource, func(obj client.Object) (keys []string) {
			for _, ref := range workload.References(&obj.(*servingv1.Revision).Spec) {
				keys = append(keys, ref.String())
			}
			return keys
		}),
		indexer.IndexField(ctx, &servingv1.Revision{}, byConfiguration, func(obj client.Object) []string {
			return configurationOf(ctx, obj.(*servingv1.Revision))
		}),
		indexer.IndexField(ctx, &servingv1.Route{}, byRevision, func(obj client.Object) []string {
			return namedRevisions(obj.(*servingv1.Route))
		}),
		indexer.IndexField(ctx, &servingv1.Route{}, byConfiguration, func(obj client.Object) []string {
			return followedConfigurations(obj.(*servingv1.Route))
		}),
		indexer.IndexField(ctx, &v1beta1.DomainMapping{}, byDomain, func(obj client.Object) []string { return []string{obj.GetName()} }),
		indexer.IndexField(ctx, &v1beta1.DomainMapping{}, byTarget, func(obj client.Object) []string {
			return []string{obj.(*v1beta1.DomainMapping).Spec.Ref.Name}
		}),
		indexer.IndexField(ctx, &v1beta1.DomainMapping{}, bySecret, func(obj client.Object) []string {
			if tls := obj.(*v1beta1.DomainMapping).Spec.TLS; tls != nil {
				return []string{tls.SecretName}
			}
			return nil
		}),
		indexer.IndexField(ctx, &functions.HTTPTrigger{}, byDomain, func(obj client.Object) []string {
			return []string{httptrigger.Host(&obj.(*functions.HTTPTrigger).Spec)}
		}),
		indexer.IndexField(ctx, &functions.HTTPTrigger{}, byTarget, func(obj client.Object) []string {
			return []string{obj.(*functions.HTTPTrigger).Spec.FunctionName}
		}),
		indexer.IndexField(ctx, &functions.HTTPTrigger{}, bySecret, func(obj client.Object) []string {
			trigger := obj.(*functions.HTTPTrigger)
			return []string{trigger.Spec.BasicAuthSecret, trigger.Spec.TLSSecret, issuedSecret(trigger)}
		}),
	)
}

func configurationOf(_ context.Context, revision *servingv1.Revision) []string {
	return []string{revision.Labels[servingv1.ConfigurationLabel]}
}

func namedRevisions(route *servingv1.Route) (names []string) {
	for _, target := range slices.Concat(route.Spec.Traffic, route.Status.Traffic) {
		if target.RevisionName != "" {
			names = append(names, target.RevisionName)
		}
	}
	return names
}

func followedConfigurations(route *servingv1.Route) (names []string) {
	for _, target := range route.Spec.Traffic {
		if target.ConfigurationName != "" {
			names = append(names, target.ConfigurationName)
		}
	}
	return names
}

// indexed fills list with the cache's own objects, which must not be changed.
func (c *Controllers) indexed(ctx context.Context, list client.ObjectList, namespace, index, key string) error {
	return c.client.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
}

// routesBy returns the names of the Routes under one key of an index. The cache fails only once it has stopped.
func (c *Controllers) routesBy(ctx context.Context, namespace, index, key string) (names []string) {
	var routes servingv1.RouteList
	_ = c.indexed(ctx, &routes, namespace, index, key)
	for i := range routes.Items {
		names = append(names, routes.Items[i].Name)
	}
	return names
}

// enqueue turns an event into a look at the named objects of the same namespace. For an update it
// asks about both the old object and the new.
func enqueue[T client.Object](names func(context.Context, T) []string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
		for _, name := range names(ctx, obj.(T)) {
			if name != "" {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}})
			}
		}
		return requests
	})
}

// exceptScaling drops the updates of a Revision that only follow its load.
func exceptScaling() builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*servingv1.Revision), e.ObjectNew.(*servingv1.Revision)
		return readiness(&before.Status.Status) != readiness(&after.Status.Status) || before.UID != after.UID ||
			before.Status.ObservedGeneration != after.Status.ObservedGeneration || !same(before.Labels, after.Labels) ||
			!same(before.Annotations, after.Annotations) || !same(before.DeletionTimestamp, after.DeletionTimestamp)
	}})
}
