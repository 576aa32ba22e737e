package core

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// syncLimit bounds the wait for the objects of one CRD, whose conversion webhook may be down.
const syncLimit = 30 * time.Second

// kindSource feeds the graph: from the manager's informers for the kinds that the program knows,
// and from a metadata informer for each other CRD. A foreground or orphan deletion of an object
// that nobody follows would never finish.
type kindSource struct {
	mgr      manager.Manager
	graph    *graph
	shared   []client.Object
	crds     crdclient.CustomResourceDefinitionInterface
	metadata metadata.Interface

	// synced is closed once the graph has the shared kinds. Start has set running by then,
	// which ends the metadata informers when the manager stops.
	synced  chan struct{}
	running context.Context
	// custom holds the CRDs followed, by name. Only Reconcile, which has one worker, uses it.
	custom map[string]customKind
	// typed holds the names of the CRDs whose kinds are shared. It is not changed after synced.
	typed map[string]bool
}

type customKind struct {
	kind schema.GroupVersionKind
	stop context.CancelFunc
}

func newKindSource(mgr manager.Manager, g *graph, typed []client.Object) (*kindSource, error) {
	crds, err := crdclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	s := &kindSource{
		mgr: mgr, graph: g, crds: crds.CustomResourceDefinitions(),
		shared: append([]client.Object{&corev1.Namespace{}, &corev1.ServiceAccount{}, metadataOf(crdKind)}, typed...),
		synced: make(chan struct{}), custom: map[string]customKind{}, typed: map[string]bool{},
	}
	for _, kind := range []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"} {
		s.shared = append(s.shared, metadataOf(rbacv1.SchemeGroupVersion.WithKind(kind)))
	}
	if s.metadata, err = metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return nil, err
	}
	return s, builder.ControllerManagedBy(mgr).Named("garbage-collector-kinds").For(metadataOf(crdKind)).
		WithOptions(controller.Options{SkipNameValidation: new(true)}).Complete(s)
}

// Start returns once the graph has every shared kind, and only then does the collector begin.
func (s *kindSource) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[key]) error {
	s.running, s.graph.queue = ctx, queue
	for _, obj := range s.shared {
		if err := s.share(ctx, obj); err != nil && ctx.Err() == nil {
			return err
		}
	}
	close(s.synced)
	return nil
}

func (s *kindSource) share(ctx context.Context, obj client.Object) error {
	kind, err := s.mgr.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	mapping, err := s.mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	s.typed[mapping.Resource.GroupResource().String()] = true
	informer, err := s.mgr.GetCache().GetInformer(ctx, obj)
	if err != nil {
		return err
	}
	indexed, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return fmt.Errorf("the manager's cache of %s must span all namespaces", kind.Kind)
	}
	return s.graph.follow(ctx, kind, indexed)
}

func (*kindSource) String() string { return "every kind" }

// Reconcile starts or stops following the kind of one CRD.
func (s *kindSource) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	select {
	case <-s.synced:
	case <-ctx.Done():
		return reconcile.Result{}, nil
	}
	if s.typed[req.Name] {
		return reconcile.Result{}, nil
	}
	var kind schema.GroupVersionKind
	crd, err := s.crds.Get(ctx, req.Name, metav1.GetOptions{})
	if err == nil {
		kind = servedKind(crd)
	} else if !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	if current, ok := s.custom[req.Name]; ok {
		if current.kind == kind {
			return reconcile.Result{}, nil
		}
		current.stop()
		delete(s.custom, req.Name)
		s.graph.forget(current.kind.GroupKind())
	}
	if kind.Empty() {
		return reconcile.Result{}, nil
	}

	resource := kind.GroupVersion().WithResource(crd.Spec.Names.Plural)
	informer := metadatainformer.NewFilteredMetadataInformer(s.metadata, resource, metav1.NamespaceAll, 0, toolscache.Indexers{}, nil).Informer()
	running, stop := context.WithCancel(s.running)
	go informer.RunWithContext(running)
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	if err := s.graph.follow(ctx, kind, informer); err != nil {
		stop()
		return reconcile.Result{}, fmt.Errorf("listing %s: %w", req.Name, err)
	}
	s.custom[req.Name] = customKind{kind, stop}
	return reconcile.Result{}, nil
}

// servedKind returns a version in which the CRD's objects can be read, or nothing if there is none.
func servedKind(crd *apiextensionsv1.CustomResourceDefinition) (kind schema.GroupVersionKind) {
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return kind
	}
	for _, v := range crd.Spec.Versions {
		if v.Served && (v.Storage || kind.Empty()) {
			kind = schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Status.AcceptedNames.Kind}
		}
	}
	return kind
}
