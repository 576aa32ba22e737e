// Package functions holds the controller of Functions. It builds each one's source, and applies the
// Service that runs it.
package functions

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/workload"
)

const (
	// maxBuilds bounds the builds that run at one time. The others wait.
	maxBuilds = 4
	// storeSettles outlasts the time for which podbuild leaves a store alone after a failure.
	storeSettles = 15 * time.Second
	// collectWhileBuilding keeps what frequent deploys leave to one build.Grace's worth.
	collectWhileBuilding = time.Minute
)

// Options connect the controller to the rest of the platform.
type Options struct {
	Settings func() *settings.Settings
	Store    Store
	// Toolchains is nil if functions are never to use the host's.
	Toolchains *toolchain.Finder
	// Pin resolves an image's tag. It is nil where instances are processes, and no image can run.
	Pin func(ctx context.Context, ref string, access image.Access) (string, error)
	// Workshop is nil on a cluster, where the store builds in Pods.
	Workshop func(ctx context.Context, revision *servingv1.Revision, sources workload.Sources, code, cache string) (backend.Workshop, error)
	// PullSecrets returns the Docker configs for a build's image. If nil, they are those of the Secrets that it names.
	PullSecrets func(ctx context.Context, revision *servingv1.Revision) [][]byte
	// RuntimeImage, if not nil, returns the image to use for one that the runtime table names.
	RuntimeImage func(image string) string
}

// A Controller is that of one manager.
type Controller struct {
	Options
	client  client.Client
	live    client.Reader
	trigger loop.Trigger
	open    chan struct{}
	recheck *time.Timer
	// lastRound is when all functions were last looked at, in Unix nanoseconds.
	lastRound atomic.Int64
	hasBuilt  atomic.Bool // within collectWhileBuilding

	slots    chan struct{}
	stopping context.Context
	stop     context.CancelCauseFunc
	tasks    sync.WaitGroup

	mu       sync.Mutex
	attempts map[client.ObjectKey]*attempt // at most one for each Function
}

// Kinds returns an empty object of each kind that the controller adds to the cache.
func Kinds() []client.Object { return []client.Object{&api.Function{}} }

// Setup adds the controller to mgr. It does nothing until Open.
func Setup(mgr manager.Manager, options Options) (*Controller, error) {
	c := &Controller{
		Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), open: make(chan struct{}),
		slots: make(chan struct{}, maxBuilds), attempts: map[client.ObjectKey]*attempt{},
	}
	c.recheck = time.AfterFunc(storeSettles, c.lookAtAll)
	c.recheck.Stop()
	c.stopping, c.stop = context.WithCancelCause(context.Background())
	if err := mgr.Add(manager.RunnableFunc(c.run)); err != nil {
		return nil, err
	}
	// The Service has its Function's name, and one that it does not own stands in its way.
	return c, loop.For(mgr, &api.Function{}, "function").
		Watches(&servingv1.Service{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(&c.trigger).
		Complete(loop.After(c.open, c.reconcile))
}

// Open lets the controller work. The settings must have been loaded.
func (c *Controller) Open() { close(c.open) }

// SettingsChanged applies a new runtime table to every function.
func (c *Controller) SettingsChanged() { c.lookAtAll() }

// StoreChanged has every function see whether its code is still there: soon, and again once a store
// that was away is asked again.
func (c *Controller) StoreChanged() {
	c.lookAtAll()
	c.recheck.Reset(storeSettles)
}

func (c *Controller) lookAtAll() { c.trigger.LookAtAll(c.client, &api.FunctionList{}) }

// run owns the builds. Now and then it removes what nothing uses, and looks for changed toolchains.
func (c *Controller) run(ctx context.Context) error {
	ticker := time.NewTicker(build.Grace)
	defer ticker.Stop()
	busy := time.NewTicker(collectWhileBuilding)
	defer busy.Stop()
	for {
		select {
		case <-busy.C:
			if c.hasBuilt.Swap(false) {
				c.collect(ctx)
			}
		case <-ticker.C:
			c.collect(ctx)
			c.lastRound.Store(time.Now().UnixNano())
			c.lookAtAll()
		case <-ctx.Done():
			c.mu.Lock()
			c.stop(build.ErrStopping)
			c.mu.Unlock()
			c.tasks.Wait()
			return nil
		}
	}
}

func (c *Controller) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	fn, err := loop.Find[api.Function](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if fn == nil || fn.DeletionTimestamp != nil {
		if c.forget(req.NamespacedName); fn != nil {
			err = loop.Release(ctx, c.client, fn, api.KubelessFinalizer)
		}
		return result, err
	}
	stored := fn.Status.DeepCopy()
	built := c.build(ctx, fn)
	if ctx.Err() != nil { // a stop is no failure of the function
		return result, nil
	}
	served, err := c.serve(ctx, fn, built)
	if err != nil {
		return result, err
	}
	status := &fn.Status
	status.ObservedGeneration, status.Warnings = fn.Generation, append(built.warnings, c.isolationWarnings(fn)...)
	built.condition.Type, served.Type = api.ConditionBuilt, api.ConditionServiceReady
	status.Set(built.condition)
	status.Set(served)
	status.Summarize(api.ConditionBuilt, api.ConditionServiceReady)
	if result.RequeueAfter = built.retry; equality.Semantic.DeepEqual(stored, status) {
		return result, nil
	}
	return result, c.client.Status().Update(ctx, fn)
}

var fine = servingv1.Condition{Status: corev1.ConditionTrue}

func unknown(reason, message string) servingv1.Condition {
	return servingv1.Condition{Status: corev1.ConditionUnknown, Reason: reason, Message: message}
}

func failed(reason, format string, args ...any) servingv1.Condition {
	return servingv1.Condition{Status: corev1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
