package corekinds

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/apiserver/pkg/util/dryrun"
)

var namespaces = kind[*corev1.Namespace]{
	plural: "namespaces", empty: &corev1.Namespace{}, emptyList: &corev1.NamespaceList{},
	shortNames:    []string{"ns"},
	clusterScoped: true,
	validName:     validation.ValidateNamespaceName,
	columns: []column[*corev1.Namespace]{
		nameColumn[*corev1.Namespace](),
		text("Status", func(n *corev1.Namespace) string { return string(n.Status.Phase) }),
		ageColumn[*corev1.Namespace](),
	},
	selectable: func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} },
	defaults:   labelNamespace,
	created: func(n *corev1.Namespace) {
		labelNamespace(n) // A generated name is not known sooner.
		n.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
		if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
			n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	},
	parts: []part[*corev1.Namespace]{
		{"finalize", []any{"spec", "finalizers"}, func(to, from *corev1.Namespace) { to.Spec.Finalizers = from.Spec.Finalizers }},
		{"status", []any{"status"}, func(to, from *corev1.Namespace) {
			to.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive, Conditions: from.Status.Conditions}
			if to.DeletionTimestamp != nil || from.DeletionTimestamp != nil {
				to.Status.Phase = corev1.NamespaceTerminating
			}
		}},
	},
	customise: func(r *resource) rest.Storage {
		r.ShouldDeleteDuringUpdate = func(_ context.Context, _ string, obj, _ runtime.Object) bool {
			return len(obj.(*corev1.Namespace).Spec.Finalizers) == 0
		}
		return namespaceResource{r, r.Store}
	},
}

func labelNamespace(n *corev1.Namespace) {
	if n.Name != "" {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	}
}

// namespaceVerbs is a resource less its ways to delete, which know nothing of spec.finalizers.
type namespaceVerbs interface {
	rest.Storage
	rest.Scoper
	rest.SingularNameProvider
	rest.ShortNamesProvider
	rest.ResetFieldsStrategy
	rest.Getter
	rest.Lister
	rest.Watcher
	rest.CreaterUpdater
}

type namespaceResource struct {
	namespaceVerbs
	store *genericregistry.Store
}

// Delete marks the namespace as terminating. It goes when its finalizers have been removed.
func (r namespaceResource) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	key, err := r.store.KeyFunc(ctx, name)
	if err != nil {
		return nil, false, err
	}
	var preconditions storage.Preconditions
	if p := options.Preconditions; p != nil {
		preconditions = storage.Preconditions{UID: p.UID, ResourceVersion: p.ResourceVersion}
	}
	terminate := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		if err := admit(ctx, obj); err != nil {
			return nil, err
		}
		if n := obj.(*corev1.Namespace); n.DeletionTimestamp == nil {
			n.DeletionTimestamp = new(metav1.Now())
			n.Status.Phase = corev1.NamespaceTerminating
		}
		return obj, nil
	})
	marked := &corev1.Namespace{}
	if err := r.store.Storage.GuaranteedUpdate(ctx, key, marked, false, &preconditions, terminate, dryrun.IsDryRun(options.DryRun), nil); err != nil {
		return nil, false, storageerrors.InterpretDeleteError(err, r.store.DefaultQualifiedResource, name)
	}
	if len(marked.Spec.Finalizers) > 0 {
		return marked, false, nil
	}
	return r.store.Delete(ctx, name, admit, &metav1.DeleteOptions{DryRun: options.DryRun, Preconditions: &metav1.Preconditions{UID: &marked.UID}})
}
