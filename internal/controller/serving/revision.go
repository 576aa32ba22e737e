package serving

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/workload"
)

// statusLag is how long a Ready revision's status waits after a change in its instances. It keeps
// the API's work out of a wake's way, and makes one write of a burst.
const statusLag = 100 * time.Millisecond

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// revisionController pins a Revision's images, gives it a pool, and reports what the pool says.
type revisionController struct {
	*Controllers
	pins  *pinner
	queue atomic.Pointer[queue] // nil until the controller starts, with a look at every revision

	mu      sync.Mutex
	running map[client.ObjectKey]*running // one for each Revision with pinned images
}

// running is a revision that has a pool.
type running struct {
	uid      types.UID
	launcher Launcher
	pool     *pool.Pool
	config   pool.Config
	ready    atomic.Bool // as the stored status has it
}

func newRevisionController(c *Controllers) *revisionController {
	r := &revisionController{Controllers: c, running: map[client.ObjectKey]*running{}}
	r.pins = newPinner(c, func(key client.ObjectKey) { r.lookAgain(key, 0) })
	return r
}

func (c *revisionController) setup(mgr manager.Manager) error {
	if err := mgr.Add(c.pins); err != nil {
		return err
	}
	return newBuilder(mgr, &servingv1.Revision{}, "revision").
		Watches(&servingv1.Route{}, enqueue(c.revisionsOfRoute)).
		Watches(&servingv1.Configuration{}, enqueue(latestRevisions)).
		Watches(&corev1.Secret{}, c.onSource(workload.SecretKind)).
		Watches(&corev1.ConfigMap{}, c.onSource(workload.ConfigMapKind)).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			c.queue.Store(&q)
			return nil
		})).
		Complete(c.gated(c.reconcile))
}

func (c *revisionController) lookAgain(key client.ObjectKey, after time.Duration) {
	if q := c.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{NamespacedName: key}, after)
	}
}

func (c *revisionController) restore(ctx context.Context) error {
	var revisions servingv1.RevisionList
	if err := c.client.List(ctx, &revisions, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range revisions.Items {
		if revision := &revisions.Items[i]; pinned(revision) && revision.DeletionTimestamp == nil {
			c.run(revision)
		}
	}
	return nil
}

func (c *revisionController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	revision, err := find[servingv1.Revision](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if revision == nil || revision.DeletionTimestamp != nil {
		c.pins.forget(req.NamespacedName)
		c.stop(req.NamespacedName)
		return result, nil
	}
	routes, err := c.routesOf(ctx, revision)
	if err != nil {
		return result, err
	}
	if markRouting(revision, routes) {
		if err := c.client.Update(ctx, revision); err != nil {
			return result, err
		}
	}

	stored := revision.Status.DeepCopy()
	if pinned(revision) {
		c.pins.forget(req.NamespacedName)
	} else {
		result.RequeueAfter = c.pins.pin(revision)
	}
	if pinned(revision) {
		run := c.run(revision)
		reportPool(revision, run.pool.Status())
		run.ready.Store(revision.IsReady())
	} else if run := c.find(req.NamespacedName); run != nil && run.uid != revision.UID {
		c.stop(req.NamespacedName)
	}
	if same(stored, &revision.Status) {
		return result, nil
	}
	return result, c.client.Status().Update(ctx, revision)
}

func (c *revisionController) find(key client.ObjectKey) *running {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[key]
}

// run makes a revision's pool, or brings its settings up to date. One goroutine at a time may call
// it for a revision.
func (c *revisionController) run(revision *servingv1.Revision) *running {
	key, config := client.ObjectKeyFromObject(revision), c.poolConfig(revision)
	if run := c.find(key); run != nil && run.uid == revision.UID {
		if run.config != config {
			run.config = config
			run.pool.Configure(config)
		}
		return run
	}
	run := &running{uid: revision.UID, config: config}
	run.ready.Store(revision.IsReady())
	run.launcher = c.Launch(revision.DeepCopy(), sources{c.client}, c.Settings().ProgressDeadline(revision.Annotations))
	c.mu.Lock()
	c.running[key] = run
	c.mu.Unlock()
	run.pool = c.Pools.Add(pool.Key(key), run.launcher, config, func() {
		if run.ready.Load() {
			c.lookAgain(key, statusLag)
		} else {
			c.lookAgain(key, 0)
		}
	})
	return run
}

func (c *revisionController) stop(key client.ObjectKey) {
	c.mu.Lock()
	delete(c.running, key)
	c.mu.Unlock()
	c.Pools.Remove(pool.Key(key))
}

func (c *revisionController) poolConfig(revision *servingv1.Revision) pool.Config {
	spec, settings := &revision.Spec, c.Settings()
	seconds := func(field *int64) time.Duration { return time.Duration(ptr.Deref(field, 0)) * time.Second }
	limit := ptr.Deref(spec.ContainerConcurrency, 0)
	// Admission has checked the annotations. Where newer settings forbid one, the default stands in.
	rules, _ := settings.Scaling(revision.Annotations, limit)
	if revision.IsFailed() { // only an instance can show that it has recovered
		rules.Initial = max(rules.Initial, 1)
	}
	_, h2c := spec.Port()
	return pool.Config{
		Limit:                int(limit),
		H2C:                  h2c,
		Timeout:              seconds(new(ptr.Deref(spec.TimeoutSeconds, settings.Defaults.TimeoutSeconds))),
		ResponseStartTimeout: seconds(spec.ResponseStartTimeoutSeconds),
		IdleTimeout:          seconds(spec.IdleTimeoutSeconds),
		Scale:                rules,
		Reachable:            reachable(revision),
		Proven:               revision.IsReady(),
	}
}
