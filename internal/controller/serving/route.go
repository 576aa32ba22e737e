package serving

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// routeController keeps the gateway's table, and a core Service for each name of a Route.
type routeController struct {
	*Controllers

	mu sync.Mutex
	// inForce is each Route's split as the gateway has it. The cached status may be older.
	inForce map[client.ObjectKey]applied
}

type applied struct {
	uid   types.UID
	split split
}

func newRouteController(c *Controllers) *routeController {
	return &routeController{Controllers: c, inForce: map[client.ObjectKey]applied{}}
}

func (c *routeController) setup(mgr manager.Manager) error {
	return newBuilder(mgr, &servingv1.Route{}, "route").
		Owns(&corev1.Service{}).
		Watches(&servingv1.Configuration{}, enqueue(func(ctx context.Context, config *servingv1.Configuration) []string {
			return append(c.routesBy(ctx, config.Namespace, byConfiguration, config.Name), config.Labels[servingv1.ServiceLabel])
		})).
		Watches(&servingv1.Revision{}, enqueue(func(ctx context.Context, revision *servingv1.Revision) []string {
			return append(c.routesBy(ctx, revision.Namespace, byRevision, revision.Name),
				c.routesBy(ctx, revision.Namespace, byConfiguration, revision.Labels[servingv1.ConfigurationLabel])...)
		}), exceptScaling()).
		Complete(c.gated(c.reconcile))
}

func (c *routeController) restore(ctx context.Context) error {
	var routes servingv1.RouteList
	if err := c.client.List(ctx, &routes); err != nil {
		return err
	}
	// Where two Routes want one host, it goes back to the one that had it.
	for _, held := range []bool{true, false} {
		for i := range routes.Items {
			route := &routes.Items[i]
			if (route.Status.Condition(servingv1.ConditionIngressReady).Status == corev1.ConditionTrue) != held || route.DeletionTimestamp != nil {
				continue
			}
			traffic := c.remember(route, nil)
			entrances, _, err := c.entrances(ctx, route, traffic, false)
			if err != nil {
				return err
			}
			c.publish(route, entrances, traffic)
		}
	}
	return nil
}

func (c *routeController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	route, err := find[servingv1.Route](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if route == nil || route.DeletionTimestamp != nil {
		c.withdraw(req.NamespacedName)
		return result, nil
	}
	stored := route.Status.DeepCopy()
	resolved, assigned, err := c.resolve(ctx, route)
	if err != nil {
		return result, err
	}
	traffic := c.remember(route, resolved)
	entrances, ingress, err := c.entrances(ctx, route, traffic, true)
	if err != nil {
		return result, err
	}
	if ingress = ingress.worse(c.publish(route, entrances, traffic)); ingress.status != corev1.ConditionTrue {
		result.RequeueAfter = takenRetry
	} else if len(traffic) == 0 {
		ingress = unknown("IngressNotConfigured", "There is no revision to send requests to yet.")
	}

	status := &route.Status
	status.ObservedGeneration = route.Generation
	c.reportAddresses(status, entrances, traffic, route.Namespace)
	status.Set(assigned.as(servingv1.ConditionAllTrafficAssigned))
	status.Set(ingress.as(servingv1.ConditionIngressReady))
	status.Set(verdict{corev1.ConditionTrue, "TLSNotEnabled", "The gateway serves plain HTTP."}.as(servingv1.ConditionCertificateProvisioned))
	status.Summarize(servingv1.ConditionAllTrafficAssigned, servingv1.ConditionIngressReady, servingv1.ConditionCertificateProvisioned)
	if !same(stored, status) {
		if err := c.client.Status().Update(ctx, route); err != nil {
			return result, err
		}
	}
	return result, c.dropCoreServices(ctx, route, entrances)
}

// remember returns the split to put in force: the given one, or else the one that already is.
func (c *routeController) remember(route *servingv1.Route, next split) split {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := client.ObjectKeyFromObject(route)
	if next == nil {
		if last := c.inForce[key]; last.uid == route.UID {
			return last.split
		}
		next = slices.Clone(route.Status.Traffic)
	}
	c.inForce[key] = applied{route.UID, next}
	return next
}

func (c *routeController) withdraw(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inForce, key)
	c.Table.Set(key.String(), nil)
}
