package core

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const defaultAccount = "default"

// setupAccounts keeps a service account named default in each namespace.
func setupAccounts(mgr manager.Manager) error {
	c := mgr.GetClient()
	namespaceOf := func(_ context.Context, account client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: account.GetNamespace()}}}
	}
	return builder.ControllerManagedBy(mgr).Named("default-accounts").WithOptions(controller.Options{SkipNameValidation: new(true)}).
		For(&corev1.Namespace{}).Watches(&corev1.ServiceAccount{}, handler.EnqueueRequestsFromMapFunc(namespaceOf)).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			var ns corev1.Namespace
			if err := c.Get(ctx, req.NamespacedName, &ns); err != nil || ns.DeletionTimestamp != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: defaultAccount}}
			err := c.Get(ctx, client.ObjectKeyFromObject(account), account)
			if apierrors.IsNotFound(err) {
				err = client.IgnoreAlreadyExists(c.Create(ctx, account))
			}
			if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
				err = nil
			}
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}))
}
