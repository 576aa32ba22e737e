package corekinds

import (
	"context"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func (k kind[T]) name() string { return reflect.TypeFor[T]().Elem().Name() }

func (k kind[T]) fields(obj T) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	if k.selectable != nil {
		maps.Copy(set, k.selectable(obj))
	}
	return set
}

func (k kind[T]) attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	return obj.(T).GetLabels(), k.fields(obj.(T)), nil
}

func (k kind[T]) storage(typer *runtime.Scheme, options generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	rules := strategy[T]{ObjectTyper: typer, NameGenerator: names.SimpleNameGenerator, kind: k}
	store := &genericregistry.Store{
		NewFunc:                   k.empty.DeepCopyObject,
		NewListFunc:               k.emptyList.DeepCopyObject,
		DefaultQualifiedResource:  k.version().WithResource(k.plural).GroupResource(),
		SingularQualifiedResource: k.version().WithResource(strings.ToLower(k.name())).GroupResource(),
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		ResetFieldsStrategy:       rules,
		TableConvertor:            table[T](k.columns),
		TTLFunc:                   func(runtime.Object, uint64, bool) (uint64, error) { return k.ttl, nil },
		PredicateFunc: func(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
			return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: k.attributes}
		},
	}
	if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: k.attributes}); err != nil {
		return nil, err
	}
	main := &resource{store, k.shortNames, k.categories}
	paths := map[string]rest.Storage{k.plural: main}
	if k.customise != nil {
		paths[k.plural] = k.customise(main)
	}
	for _, p := range k.parts {
		rules.part = p.name
		sub := *store
		sub.UpdateStrategy, sub.ResetFieldsStrategy = rules, rules
		paths[k.plural+"/"+p.name] = subresource{&sub}
	}
	return paths, nil
}

// resource is a store with the names that discovery gives it.
type resource struct {
	*genericregistry.Store
	shortNames, categories []string
}

func (r *resource) ShortNames() []string { return r.shortNames }
func (r *resource) Categories() []string { return r.categories }

// subresource offers get, update and patch alone.
type subresource struct{ store *genericregistry.Store }

func (s subresource) New() runtime.Object { return s.store.New() }

// Destroy does nothing: the storage belongs to the main resource.
func (subresource) Destroy() {}

func (s subresource) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return s.store.Get(ctx, name, options)
}

func (s subresource) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, onCreate rest.ValidateObjectFunc,
	onUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, info, onCreate, onUpdate, false, options)
}

func (s subresource) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.store.GetResetFields()
}

// strategy presents a kind's rules in the form that the store calls.
type strategy[T object] struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind kind[T]
	part string // the subresource being written, if any
}

func (s strategy[T]) NamespaceScoped() bool                       { return !s.kind.clusterScoped }
func (strategy[T]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy[T]) AllowUnconditionalUpdate(context.Context) bool { return true }
func (strategy[T]) Canonicalize(runtime.Object)                   {}
func (strategy[T]) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string {
	return nil
}

func (s strategy[T]) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	if s.kind.warnings == nil {
		return nil
	}
	return s.kind.warnings(obj.(T))
}

// DefaultGarbageCollectionPolicy keeps the collector's finalizers off objects that expire, which it does not watch.
func (s strategy[T]) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	if s.kind.ttl > 0 {
		return rest.Unsupported
	}
	return rest.DeleteDependents
}

func (s strategy[T]) PrepareForCreate(_ context.Context, obj runtime.Object) {
	if s.kind.created != nil {
		s.kind.created(obj.(T))
	}
}

// PrepareForUpdate undoes the changes that this endpoint may not make.
func (s strategy[T]) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	for _, p := range s.kind.parts {
		switch s.part {
		case "":
			p.copy(obj.(T), old.(T))
		case p.name:
			kept := old.DeepCopyObject().(T)
			p.copy(kept, obj.(T))
			kept.SetManagedFields(obj.(T).GetManagedFields())
			reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(kept).Elem())
		}
	}
}

// GetResetFields tells server-side apply which fields PrepareForUpdate undoes.
func (s strategy[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	reset := fieldpath.NewSet()
	for _, p := range s.kind.parts {
		if p.name != s.part {
			reset.Insert(fieldpath.MakePathOrDie(p.path...))
		}
	}
	if s.part == "status" {
		reset.Insert(fieldpath.MakePathOrDie("spec"))
	}
	return map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(s.kind.version().String()): reset}
}

func (s strategy[T]) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	errs := validation.ValidateObjectMetaAccessor(obj.(T), s.NamespaceScoped(), s.kind.validName, field.NewPath("metadata"))
	if s.kind.validate != nil {
		errs = append(errs, s.kind.validate(obj.(T))...)
	}
	return errs
}

func (s strategy[T]) ValidateUpdate(ctx context.Context, obj, old runtime.Object) field.ErrorList {
	errs := s.Validate(ctx, obj)
	if s.kind.validateUpdate != nil {
		errs = append(errs, s.kind.validateUpdate(obj.(T), old.(T))...)
	}
	return errs
}
