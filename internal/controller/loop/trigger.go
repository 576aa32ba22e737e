package loop

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's work.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// A Trigger lets the rest of the process ask a controller for a reconcile. Until the controller
// starts it does nothing, since the start looks at every object.
type Trigger struct{ queue atomic.Pointer[Queue] }

// Start makes the trigger a source of its controller.
func (t *Trigger) Start(_ context.Context, q Queue) error {
	t.queue.Store(&q)
	return nil
}

func (*Trigger) String() string { return "the process" }

// Started reports whether the controller has, and with it the cache.
func (t *Trigger) Started() bool { return t.queue.Load() != nil }

// LookAgain asks for a reconcile of one object.
func (t *Trigger) LookAgain(key client.ObjectKey, after time.Duration) {
	if q := t.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{NamespacedName: key}, after)
	}
}

// LookAtAll is for a change that bears on every object of a list's kind.
func (t *Trigger) LookAtAll(cache client.Reader, list client.ObjectList) {
	if !t.Started() || cache.List(context.Background(), list, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	_ = meta.EachListItem(list, func(obj runtime.Object) error {
		t.LookAgain(client.ObjectKeyFromObject(obj.(client.Object)), 0)
		return nil
	})
}
