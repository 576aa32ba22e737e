package serving

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/workload"
)

// statusLag is how long a Ready revision's status waits after a change in its instances. It keeps
// the API's work out of a wake's way, and makes one write of a burst.
const statusLag = 100 * time.Millisecond

// revisionController pins a Revision's images, gives it a pool, and reports what the pool says.
type revisionController struct {
	*Controllers
	loop.Trigger
	pins *pinner

	mu      sync.Mutex
	running map[client.ObjectKey]*running // one for each Revision with pinned images
	leaving []*running                    // those of deleted Revisions, until their instances have ended
}

// running is a revision that has a pool.
type running struct {
	uid      types.UID
	images   []string
	launcher Launcher
	pool     *pool.Pool
	config   pool.Config
	ready    atomic.Bool // as the stored status has it
}

func newRevisionController(c *Controllers) *revisionController {
	r := &revisionController{Controllers: c, running: map[client.ObjectKey]*running{}}
	r.pins = newPinner(c, func(key client.ObjectKey) { r.LookAgain(key, 0) })
	return r
}

func (c *revisionController) setup(mgr manager.Manager) error {
	if err := mgr.Add(c.pins); err != nil {
		return err
	}
	return loop.For(mgr, &servingv1.Revision{}, "serving-revision").
		Watches(&servingv1.Route{}, enqueue(c.revisionsOfRoute)).
		Watches(&servingv1.Configuration{}, enqueue(c.revisionsOfConfiguration)).
		Watches(&corev1.Secret{}, c.onSource(workload.SecretKind)).
		Watches(&corev1.ConfigMap{}, c.onSource(workload.ConfigMapKind)).
		WatchesRawSource(&c.Trigger).
		Complete(loop.After(c.restored, c.reconcile))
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
	revision, err := loop.Find[servingv1.Revision](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	gone := revision == nil || revision.DeletionTimestamp != nil
	if run := c.find(req.NamespacedName); run != nil && (gone || run.uid != revision.UID) {
		c.stop(req.NamespacedName, run)
	}
	if gone {
		c.pins.forget(req.NamespacedName)
		return result, nil
	}
	routes, superseded, err := c.routesOf(ctx, revision)
	if err != nil {
		return result, err
	}
	if markRouting(revision, routes, superseded) {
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
		asked := restartAsked(revision)
		if asked != "" {
			run.pool.Restart(asked)
		}
		state := run.pool.Status()
		// A gateway that is behind still sends requests to the old instances.
		if asked != "" && state.Restart.Done && state.Restart.Failure == nil && c.awaitGateways(ctx) != fine {
			state.Restart.Done, result.RequeueAfter = false, gatewayPatience
		}
		reportPool(revision, state, c.Pools.Budget())
		run.ready.Store(revision.IsReady())
	}
	if same(stored, &revision.Status) {
		return result, nil
	}
	if err := c.client.Status().Update(ctx, revision); err != nil {
		return result, err
	}
	c.announce(revision, stored)
	return result, nil
}

// announce warns of a failed restart, which no condition shows, since the revision stays Ready.
func (c *revisionController) announce(revision *servingv1.Revision, before *servingv1.RevisionStatus) {
	now := revision.Status.Annotations
	if id := now[servingv1.RestartFailedAtAnnotation]; id != "" && id != before.Annotations[servingv1.RestartFailedAtAnnotation] {
		c.Events.Event(revision, corev1.EventTypeWarning, "RestartFailed", now[servingv1.RestartErrorAnnotation])
	}
}

func (c *revisionController) find(key client.ObjectKey) *running {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[key]
}

// run makes a revision's pool, or brings its settings up to date. One goroutine at a time may call
// it for a revision.
func (c *revisionController) run(revision *servingv1.Revision) *running {
	key, config := client.ObjectKeyFromObject(revision), poolConfig(revision, c.Settings())
	if run := c.find(key); run != nil {
		if run.config != config {
			run.config = config
			run.pool.Configure(config)
			c.Gateways.RevisionChanged(pool.Key(key))
		}
		return run
	}
	run := &running{uid: revision.UID, images: imagesOf(revision), config: config}
	run.ready.Store(revision.IsReady())
	own := revision.DeepCopy()
	run.launcher = c.Launch(own, loop.Sources{Cache: c.client}, func() time.Duration { return c.Settings().ProgressDeadline(own.Annotations) })
	c.mu.Lock()
	c.running[key] = run
	c.mu.Unlock()
	run.pool = c.Pools.Add(pool.Key(key), run.launcher, config, func() {
		if c.Gateways.RevisionChanged(pool.Key(key)); run.ready.Load() {
			c.LookAgain(key, statusLag)
		} else {
			c.LookAgain(key, 0)
		}
	})
	c.Gateways.RevisionChanged(pool.Key(key))
	return run
}

func (c *revisionController) stop(key client.ObjectKey, run *running) {
	c.Pools.Remove(pool.Key(key))
	c.Gateways.RevisionChanged(pool.Key(key))
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, key)
	c.leaving = append(slices.DeleteFunc(c.leaving, (*running).gone), run)
}

func (r *running) gone() bool { return r.pool.Gone() }

// mountedImages names the images that instances may have.
func (c *revisionController) mountedImages() (images []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaving = slices.DeleteFunc(c.leaving, (*running).gone)
	for _, run := range slices.AppendSeq(slices.Clone(c.leaving), maps.Values(c.running)) {
		images = append(images, run.images...)
	}
	return images
}
