package serving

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

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// A trigger lets the rest of the process ask a controller for a reconcile. Until the controller
// starts it does nothing, since the start looks at every object.
type trigger struct{ queue atomic.Pointer[queue] }

// Start makes the trigger a source of its controller.
func (t *trigger) Start(_ context.Context, q queue) error {
	t.queue.Store(&q)
	return nil
}

func (*trigger) String() string { return "the process" }

func (t *trigger) lookAgain(key client.ObjectKey, after time.Duration) {
	if q := t.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{NamespacedName: key}, after)
	}
}

// lookAtAll is for a change that bears on every object of a list's kind.
func (t *trigger) lookAtAll(cache client.Reader, list client.ObjectList) {
	if t.queue.Load() == nil || cache.List(context.Background(), list, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	_ = meta.EachListItem(list, func(obj runtime.Object) error {
		t.lookAgain(client.ObjectKeyFromObject(obj.(client.Object)), 0)
		return nil
	})
}
