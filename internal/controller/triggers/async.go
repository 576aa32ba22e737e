package triggers

import (
	"context"
	"log/slog"
	"sync"
	"time"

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
	queues map[client.ObjectKey]callQueue // of the Routes that may have calls
}

type callQueue struct {
	uid types.UID
	// logged is the time of the last error that the log has.
	logged time.Time
}

// complaintPace is the least time between two lines in the log about one Route's calls, which have no status.
const complaintPace = 10 * time.Second

func newAsyncController(c *Controllers) *asyncController {
	return &asyncController{Controllers: c, queues: map[client.ObjectKey]callQueue{}}
}

func (c *asyncController) setup(mgr manager.Manager) error {
	return loop.For(mgr, &servingv1.Route{}, "triggers-async").WatchesRawSource(&c.Trigger).Complete(loop.After(c.open, c.reconcile))
}

// hasCalls is for a Route whose queue is found not to be empty.
func (c *asyncController) hasCalls(route client.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key := client.ObjectKeyFromObject(route); c.queues[key].uid != route.GetUID() {
		c.queues[key] = callQueue{uid: route.GetUID()}
		c.LookAgain(key, 0)
	}
}

func (c *asyncController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	route, err := loop.Find[servingv1.Route](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	owner := delivery.Owner{Kind: "service", Namespace: req.Namespace, Name: req.Name}
	if queue, had := c.queues[req.NamespacedName]; had && (route == nil || route.UID != queue.uid) {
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
	status := c.Engine.Status(owner)
	if status.LastErrorTime.After(c.queues[req.NamespacedName].logged) {
		slog.Warn("an asynchronous call has failed", "service", req.NamespacedName, "waiting", status.Lag, "error", status.LastError)
	}
	c.queues[req.NamespacedName] = callQueue{route.UID, status.LastErrorTime}
	return result, c.set(ctx, owner, []delivery.Feed{{
		Source: async.Source{Queue: string(route.UID)}, Policy: policy,
		Target: delivery.Target{URL: "http://" + gateway.InternalHost(route.Name, route.Namespace), Local: true},
	}})
}
