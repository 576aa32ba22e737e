package apiserver

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration"

	"rouse.dev/rouse/internal/apiserver/rbac"
)

// permanentNamespaces always exist. The second holds the platform's settings.
var permanentNamespaces = []string{metav1.NamespaceDefault, "knative-serving"}

func newAdmission(client kubernetes.Interface, shared informers.SharedInformerFactory, roles *rbac.Authorizer, extra admission.Interface) (admission.Interface, error) {
	namespaces, err := lifecycle.NewLifecycle(sets.New(permanentNamespaces...))
	if err != nil {
		return nil, err
	}
	namespaces.SetExternalKubeClientSet(client)
	namespaces.SetExternalKubeInformerFactory(shared)
	plugins := []admission.Interface{
		namespaces,
		roles.NoEscalation(client),
		untracked{admission.NewHandler(admission.Create)},
		localOnly{admission.NewHandler(admission.Create, admission.Update)},
	}
	if extra != nil {
		plugins = append(plugins, extra)
	}
	return admission.NewChainHandler(plugins...), nil
}

// untracked drops managedFields, which are often half an object's size, from what the controllers
// create. Tracking then stays off for that object until someone applies it on the server's side.
type untracked struct{ *admission.Handler }

func (untracked) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	obj, ok := a.GetObject().(metav1.Object)
	applied := func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }
	if ok && a.GetUserInfo().GetName() == ControllerUser && !slices.ContainsFunc(obj.GetManagedFields(), applied) {
		obj.SetManagedFields(nil)
	}
	return nil
}

// localOnly refuses an APIService that points at another server: nothing here can reach one, and
// discovery would fail for every client.
type localOnly struct{ *admission.Handler }

func (localOnly) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if s, ok := a.GetObject().(*apiregistration.APIService); ok && s.Spec.Service != nil {
		return admission.NewForbidden(a, errors.New("extension API servers need a Kubernetes cluster; on one machine, add kinds with a CustomResourceDefinition"))
	}
	return nil
}
