package triggers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/trigger/async"
)

// asyncController has the stored calls of each Route made. It goes on when the annotation is taken off,
// so that none that was accepted is lost.
type asyncController struct {
	*Controllers
	loop.Trigger

	mu     sync.Mutex
	queues map[client.ObjectKey]types.UID // of the Routes that may have calls
}

func newAsyncController(c *Controllers) *asyncController {
	return &asyncController{Controllers: c, queues: map[client.ObjectKey]types.UID{}}
}

func (c *asyncController) setup(mgr manager.Manager) error {
	return loop.For(mgr, &servingv1.Route{}, "triggers-async").WatchesRawSource(&c.Trigger).Complete(loop.After(c.open, c.reconcile))
}

// hasCalls is for a Route whose queue is found not to be empty.
func (c *asyncController) hasCalls(route client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queues[client.ObjectKeyFromObject(route)] = route.GetUID()
	c.LookAgain(client.ObjectKeyFromObject(route), 0)
}

func (c *asyncController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	route, err := loop.Find[servingv1.Route](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	owner := delivery.Owner{Kind: "service", Namespace: req.Namespace, Name: req.Name}
	if uid, had := c.queues[req.NamespacedName]; had && (route == nil || route.UID != uid) {
		delete(c.queues, req.NamespacedName)
		c.Engine.Set(owner, nil)
		c.sweeper.soon()
	}
	if route == nil {
		return result, nil
	}
	routing, _ := c.Settings().Routing(route.Annotations)
	if _, had := c.queues[req.NamespacedName]; !had && !routing.Async {
		return result, nil
	}
	policy := delivery.DefaultPolicy
	policy.Retry, policy.Concurrency = routing.AsyncRetry, routing.AsyncConcurrency
	c.queues[req.NamespacedName] = route.UID
	c.Engine.Set(owner, []delivery.Feed{{
		Source: async.Source{Queue: string(route.UID)}, Policy: policy,
		Target: delivery.Target{URL: "http://" + gateway.InternalHost(route.Name, route.Namespace), Local: true},
	}})
	return result, nil
}
