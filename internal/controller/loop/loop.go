// Package loop is what the controllers of every API group need of their reconcile loops.
package loop

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// workers is how many objects of one kind are reconciled at a time. They mostly wait for the API.
const workers = 4

// For begins the controller of a kind.
func For(mgr manager.Manager, kind client.Object, name string) *builder.Builder {
	return Named(mgr, name).For(kind)
}

// Named begins a controller whose requests are not the names of objects.
func Named(mgr manager.Manager, name string) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)})
}

// After holds a reconciler back until open is closed, and spares it the errors that an event will follow.
func After(open <-chan struct{}, r reconcile.Func) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		select {
		case <-open:
		case <-ctx.Done():
			return reconcile.Result{}, nil
		}
		result, err := r(ctx, req)
		switch {
		case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
			// The cache is behind. Its event comes first as a rule, but not for another owner's object.
			return reconcile.Result{RequeueAfter: time.Second}, nil
		case ctx.Err() != nil, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return reconcile.Result{}, nil
		case err != nil:
			return reconcile.Result{}, err
		}
		return result, nil
	})
}

// Find returns a copy of an object, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return obj, nil
}

// Release takes off a finalizer of a platform that Rouse has replaced, so that the object's deletion goes ahead.
func Release(ctx context.Context, c client.Client, obj client.Object, finalizer string) error {
	return ReleaseFunc(ctx, c, obj, func(name string) bool { return name == finalizer })
}

// ReleaseFunc is Release for each finalizer that is inherited.
func ReleaseFunc(ctx context.Context, c client.Client, obj client.Object, inherited func(string) bool) error {
	if !slices.ContainsFunc(obj.GetFinalizers(), inherited) {
		return nil
	}
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), inherited))
	return c.Update(ctx, obj)
}

// Refused reports whether the API has turned a write down for what it holds. The user is told of
// that, since to try again helps only once a setting has changed.
func Refused(err error) bool {
	return apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Sources reads Secrets and ConfigMaps from the cache, so that a start asks nothing of the API.
type Sources struct{ Cache client.Reader }

// Secret returns nil if there is none.
func (s Sources) Secret(namespace, name string) *corev1.Secret {
	secret, _ := Find[corev1.Secret](context.Background(), s.Cache, namespace, name)
	return secret
}

// ConfigMap returns nil if there is none.
func (s Sources) ConfigMap(namespace, name string) *corev1.ConfigMap {
	configMap, _ := Find[corev1.ConfigMap](context.Background(), s.Cache, namespace, name)
	return configMap
}
