package serving

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

// routeFinalizer is what Knative's controller leaves on a Route that it has stored.
const routeFinalizer = "routes.serving.knative.dev"

// routeController keeps the gateway's table, and a core Service for each name of a Route.
type routeController struct {
	*Controllers
	loop.Trigger

	mu      sync.Mutex
	courses map[client.ObjectKey]*course // one for each Route, used by the reconcile that has the Route
}

func newRouteController(c *Controllers) *routeController {
	return &routeController{Controllers: c, courses: map[client.ObjectKey]*course{}}
}

func (c *routeController) setup(mgr manager.Manager) error {
	guarded, annotated := enqueue(c.routesGuardedBy), builder.WithPredicates(predicate.AnnotationChangedPredicate{})
	return loop.For(mgr, &servingv1.Route{}, "serving-route").
		Watches(&functions.Function{}, guarded, annotated).
		Watches(&servingv1.Service{}, guarded, annotated).
		Watches(&servingv1.Configuration{}, guarded, annotated).
		Owns(&corev1.Service{}).
		Watches(&servingv1.Configuration{}, enqueue(func(ctx context.Context, config *servingv1.Configuration) []string {
			return append(c.routesBy(ctx, config.Namespace, byConfiguration, config.Name), config.Labels[servingv1.ServiceLabel])
		})).
		Watches(&servingv1.Revision{}, enqueue(func(ctx context.Context, revision *servingv1.Revision) []string {
			return append(c.routesBy(ctx, revision.Namespace, byRevision, revision.Name),
				c.routesBy(ctx, revision.Namespace, byConfiguration, revision.Labels[servingv1.ConfigurationLabel])...)
		}), exceptScaling()).
		WatchesRawSource(&c.Trigger).
		Complete(loop.After(c.restored, c.reconcile))
}

// restore publishes either the Routes that had all their hosts, or the others.
func (c *routeController) restore(ctx context.Context, held bool) error {
	var routes servingv1.RouteList
	if err := c.client.List(ctx, &routes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range routes.Items {
		route := &routes.Items[i]
		if route.DeletionTimestamp != nil || (route.Status.Condition(servingv1.ConditionIngressReady).Status != corev1.ConditionFalse) != held {
			continue
		}
		course := c.courseOf(route)
		entrances, _, err := c.entrances(ctx, route, course.split, false)
		if err == nil {
			_, err = c.publish(ctx, route, entrances, course)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *routeController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	route, err := loop.Find[servingv1.Route](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if route == nil || route.DeletionTimestamp != nil {
		c.withdraw(ownerName(routeKind, req.NamespacedName))
		c.mu.Lock()
		delete(c.courses, req.NamespacedName)
		c.mu.Unlock()
		if route != nil {
			err = loop.Release(ctx, c.client, route, routeFinalizer)
		}
		return result, err
	}
	goal, assigned, err := c.resolve(ctx, route)
	if err != nil {
		return result, err
	}
	routing, _ := c.Settings().Routing(route.Annotations)
	course, moved := c.courseOf(route), fine
	if goal != nil {
		moved, result.RequeueAfter = c.shift(ctx, route.Namespace, course, goal, routing.Rollout)
	} else {
		course.rollouts, course.scaling = nil, time.Time{}
	}
	entrances, ingress, err := c.entrances(ctx, route, course.split, true)
	if err != nil {
		return result, err
	}
	published, err := c.publish(ctx, route, entrances, course)
	if err != nil {
		return result, err
	}
	if ingress = ingress.worse(published); ingress.status != corev1.ConditionTrue {
		result.RequeueAfter = sooner(result.RequeueAfter, takenRetry)
	} else if len(course.split) == 0 {
		ingress = unknown(ingressNotConfigured, "There is no revision to send requests to yet.")
	}

	status, stored := &route.Status, route.Status.DeepCopy()
	status.ObservedGeneration = route.Generation
	c.reportAddresses(status, entrances, course.split, route.Namespace)
	status.Set(assigned.as(servingv1.ConditionAllTrafficAssigned))
	status.Set(ingress.worse(moved).as(servingv1.ConditionIngressReady))
	status.Set(c.secured(publicHosts(entrances), routing.RedirectHTTP).as(servingv1.ConditionCertificateProvisioned))
	summarize := func() {
		status.Summarize(servingv1.ConditionAllTrafficAssigned, servingv1.ConditionIngressReady, servingv1.ConditionCertificateProvisioned)
	}
	if summarize(); !same(stored, status) && !c.confirm(ctx, &status.Status, &stored.Status, summarize) {
		result.RequeueAfter = sooner(result.RequeueAfter, gatewayPatience)
	}
	if !same(stored, status) {
		if err := c.client.Status().Update(ctx, route); err != nil {
			return result, err
		}
	}
	return result, c.dropCoreServices(ctx, route, entrances)
}

// sooner returns the shorter of two waits, of which the planned one is 0 if there is none.
func sooner(planned, wait time.Duration) time.Duration { return min(cmp.Or(planned, wait), wait) }
