package core

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const ownerIndex = "rouse.dev/owner-uid"

// key names an object of any kind.
type key struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// node is a cached object, which must not be changed, and its kind, which it may not carry itself.
type node struct {
	client.Object
	kind schema.GroupVersionKind
}

func (n node) key() key { return key{n.kind.GroupKind(), n.GetNamespace(), n.GetName()} }

// finalizing reports whether obj is being deleted and waits on the finalizer.
func finalizing(obj client.Object, finalizer string) bool {
	return obj.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(obj, finalizer)
}

func inForeground(obj client.Object) bool { return finalizing(obj, metav1.FinalizerDeleteDependents) }
func orphaning(obj client.Object) bool    { return finalizing(obj, metav1.FinalizerOrphanDependents) }

// followed is one kind's informer.
type followed struct {
	kind  schema.GroupVersionKind
	store toolscache.Indexer
}

// graph answers who owns whom from the informers' own stores, and queues each object that an
// event may have left with something to do.
type graph struct {
	queue workqueue.TypedRateLimitingInterface[key]

	mu    sync.RWMutex
	kinds map[schema.GroupKind]followed // one for each kind that the API serves, at most
}

// follow adds an informer's objects to the graph, and returns once it has them all.
func (g *graph) follow(ctx context.Context, kind schema.GroupVersionKind, informer toolscache.SharedIndexInformer) error {
	if _, indexed := informer.GetIndexer().GetIndexers()[ownerIndex]; !indexed {
		if err := informer.AddIndexers(toolscache.Indexers{ownerIndex: ownerUIDs}); err != nil {
			return err
		}
	}
	if !toolscache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		return context.Cause(ctx)
	}
	g.mu.Lock()
	g.kinds[kind.GroupKind()] = followed{kind, informer.GetIndexer()}
	g.mu.Unlock()

	wrap := func(obj any) node {
		if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		return node{obj.(client.Object), kind}
	}
	_, err := informer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { g.added(wrap(obj)) },
		UpdateFunc: func(old, obj any) { g.updated(wrap(old), wrap(obj)) },
		DeleteFunc: func(obj any) { g.deleted(wrap(obj)) },
	}, toolscache.HandlerOptions{ResyncPeriod: new(time.Duration(0))})
	return err
}

// forget drops a kind whose informer has stopped, perhaps before it heard of the last deletions.
func (g *graph) forget(kind schema.GroupKind) {
	g.mu.Lock()
	f := g.kinds[kind]
	delete(g.kinds, kind)
	g.mu.Unlock()
	for _, obj := range f.store.List() {
		g.deleted(node{obj.(client.Object), f.kind})
	}
}

func ownerUIDs(obj any) (uids []string, _ error) {
	for _, ref := range obj.(client.Object).GetOwnerReferences() {
		uids = append(uids, string(ref.UID))
	}
	return uids, nil
}

func (g *graph) get(k key) (node, bool) {
	g.mu.RLock()
	f, ok := g.kinds[k.Kind]
	g.mu.RUnlock()
	if !ok {
		return node{}, false
	}
	obj, ok, _ := f.store.GetByKey(toolscache.NewObjectName(k.Namespace, k.Name).String()) // A store in memory cannot fail.
	if !ok {
		return node{}, false
	}
	return node{obj.(client.Object), f.kind}, true
}

// owner returns the cached object that a dependent in namespace refers to.
func (g *graph) owner(namespace string, ref metav1.OwnerReference) (node, bool) {
	for _, ns := range []string{namespace, ""} {
		if n, ok := g.get(key{kindOf(ref), ns, ref.Name}); ok && n.GetUID() == ref.UID {
			return n, true
		}
	}
	return node{}, false
}

func kindOf(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

func (g *graph) dependents(owner node) (found []node) {
	g.mu.RLock()
	kinds := slices.Collect(maps.Values(g.kinds))
	g.mu.RUnlock()
	for _, f := range kinds {
		objects, _ := f.store.ByIndex(ownerIndex, string(owner.GetUID())) // follow has made the index.
		for _, obj := range objects {
			n := node{obj.(client.Object), f.kind}
			if n.GetUID() != owner.GetUID() && (owner.GetNamespace() == "" || owner.GetNamespace() == n.GetNamespace()) {
				found = append(found, n)
			}
		}
	}
	return found
}

func (g *graph) added(n node) {
	if inForeground(n) {
		g.queueDependents(n)
	}
	if inForeground(n) || orphaning(n) {
		g.queue.AddAfter(n.key(), settle)
	} else if len(n.GetOwnerReferences()) > 0 {
		g.queue.Add(n.key())
	}
}

func (g *graph) updated(old, n node) {
	switch {
	case old.GetUID() != n.GetUID():
		g.deleted(old)
		g.added(n)
	case !equality.Semantic.DeepEqual(old.GetOwnerReferences(), n.GetOwnerReferences()):
		g.queueWaitingOwners(old)
		g.added(n)
	case inForeground(old) != inForeground(n), orphaning(old) != orphaning(n):
		g.added(n)
	}
}

func (g *graph) deleted(n node) {
	g.queueDependents(n)
	g.queueWaitingOwners(n)
}

func (g *graph) queueDependents(owner node) {
	for _, n := range g.dependents(owner) {
		g.queue.Add(n.key())
	}
}

func (g *graph) queueWaitingOwners(n node) {
	for _, ref := range n.GetOwnerReferences() {
		if owner, ok := g.owner(n.GetNamespace(), ref); ok && inForeground(owner) {
			g.queue.AddAfter(owner.key(), settle)
		}
	}
}
