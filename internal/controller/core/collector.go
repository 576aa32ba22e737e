package core

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// collector deletes objects whose owners are all gone, and carries out foreground and orphan deletion.
// Each write names the version that was judged, so a stale cache costs a retry and nothing else.
type collector struct {
	graph  *graph
	client client.Client
	live   client.Reader
	// orphaned holds the UIDs of the last owners deleted with the orphan policy, so that a
	// dependent that reaches the cache late is spared like the others.
	orphaned *lru.Cache
}

func setupCollector(mgr manager.Manager, typed []client.Object) error {
	c := &collector{
		graph:    &graph{kinds: map[schema.GroupKind]followed{}},
		client:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		orphaned: lru.New(4096),
	}
	kinds, err := newKindSource(mgr, c.graph, typed)
	if err != nil {
		return err
	}
	ctrl, err := controller.NewTyped("garbage-collector", mgr, controller.TypedOptions[key]{
		Reconciler:              c,
		MaxConcurrentReconciles: 4,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[key](settle, time.Minute),
		SkipNameValidation:      new(true),
	})
	if err != nil {
		return err
	}
	return ctrl.Watch(kinds)
}

func (c *collector) Reconcile(ctx context.Context, k key) (reconcile.Result, error) {
	n, ok := c.graph.get(k)
	var err error
	switch {
	case !ok:
	case orphaning(n):
		err = c.orphanDependents(ctx, n)
	case inForeground(n):
		err = c.releaseIfUnblocked(ctx, n)
	case n.GetDeletionTimestamp() == nil:
		err = c.collect(ctx, n)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: settle}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// standing is what has become of an owner.
type standing int

const (
	present  standing = iota
	gone              // deleted, or never there
	waiting           // being deleted in the foreground
	released          // deleted with the orphan policy
)

// collect deletes n if it has owners and none of them keeps it. Otherwise it drops the references that are void.
func (c *collector) collect(ctx context.Context, n node) error {
	var void []types.UID
	var keep, awaited bool
	for _, ref := range n.GetOwnerReferences() {
		s, err := c.standing(ctx, n.GetNamespace(), ref)
		if err != nil {
			return err
		}
		if s != present {
			void = append(void, ref.UID)
		}
		keep = keep || s == present || s == released
		awaited = awaited || s == waiting
	}
	if len(void) == 0 {
		return nil
	}
	if keep {
		return c.disown(ctx, n, void...)
	}
	options := []client.DeleteOption{client.Preconditions{UID: new(n.GetUID()), ResourceVersion: new(n.GetResourceVersion())}}
	// A dependent that is itself waiting may be waiting for n, through a cycle of owners.
	if below := c.graph.dependents(n); awaited && len(below) > 0 && !slices.ContainsFunc(below, func(d node) bool { return inForeground(d) }) {
		options = append(options, client.PropagationPolicy(metav1.DeletePropagationForeground))
	}
	return c.client.Delete(ctx, stub(n), options...)
}

// standing trusts the cache for an owner that it holds. Only the API can say that one is gone.
func (c *collector) standing(ctx context.Context, namespace string, ref metav1.OwnerReference) (standing, error) {
	if _, ok := c.orphaned.Get(ref.UID); ok {
		return released, nil
	}
	owner, cached := c.graph.owner(namespace, ref)
	if !cached {
		mapping, err := c.client.RESTMapper().RESTMapping(kindOf(ref))
		if meta.IsNoMatchError(err) {
			// The kind may yet be installed, and its objects restored.
			return present, nil
		}
		if err != nil {
			return present, err
		}
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		} else if namespace == "" {
			// The reference cannot say which namespace to look in.
			return present, nil
		}
		owner.Object = metadataOf(mapping.GroupVersionKind)
		err = c.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, owner.Object)
		if client.IgnoreNotFound(err) != nil {
			return present, err
		}
		if err != nil || owner.GetUID() != ref.UID {
			return gone, nil
		}
	}
	if inForeground(owner) {
		return waiting, nil
	}
	return present, nil
}

func (c *collector) orphanDependents(ctx context.Context, owner node) error {
	c.orphaned.Add(owner.GetUID(), nil)
	for _, n := range c.graph.dependents(owner) {
		if err := c.disown(ctx, n, owner.GetUID()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return c.removeFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

func (c *collector) releaseIfUnblocked(ctx context.Context, owner node) error {
	for _, n := range c.graph.dependents(owner) {
		for _, ref := range n.GetOwnerReferences() {
			if ref.UID == owner.GetUID() && ptr.Deref(ref.BlockOwnerDeletion, false) {
				return nil
			}
		}
	}
	return c.removeFinalizer(ctx, owner, metav1.FinalizerDeleteDependents)
}

func (c *collector) disown(ctx context.Context, n node, owners ...types.UID) error {
	return c.patch(ctx, n, func(obj client.Object) {
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return slices.Contains(owners, ref.UID)
		}))
	})
}

func (c *collector) removeFinalizer(ctx context.Context, n node, finalizer string) error {
	return c.patch(ctx, n, func(obj client.Object) { controllerutil.RemoveFinalizer(obj, finalizer) })
}

func (c *collector) patch(ctx context.Context, n node, change func(client.Object)) error {
	obj := stub(n)
	change(obj)
	return c.client.Patch(ctx, obj, client.MergeFromWithOptions(stub(n), client.MergeFromWithOptimisticLock{}))
}

// stub copies the little of n that the collector writes.
func stub(n node) *metav1.PartialObjectMetadata {
	obj := metadataOf(n.kind)
	obj.ObjectMeta = metav1.ObjectMeta{
		Namespace:       n.GetNamespace(),
		Name:            n.GetName(),
		ResourceVersion: n.GetResourceVersion(),
		OwnerReferences: slices.Clone(n.GetOwnerReferences()),
		Finalizers:      slices.Clone(n.GetFinalizers()),
	}
	return obj
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}
