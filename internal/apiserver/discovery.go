package apiserver

import (
	"context"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/client-go/tools/cache"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver"
	registration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/controllers/autoregister"
	openapiv3 "k8s.io/kube-aggregator/pkg/controllers/openapiv3/aggregator"
	"k8s.io/kube-openapi/pkg/common"

	"rouse.dev/rouse/internal/apiserver/corekinds"
)

// A client that finds one name in several groups takes the group with the highest priority.
const (
	builtInPriority = 18000
	customPriority  = 1000
)

var builtInVersions = append([]schema.GroupVersion{{Version: "v1"}, apiextensionsv1.SchemeGroupVersion}, corekinds.Groups...)

// newGroupRegistrar returns a task that keeps an APIService for each group and version served,
// which is what puts it in the aggregator's list of groups.
func newGroupRegistrar(front *aggregator.APIAggregator, crds crdinformers.CustomResourceDefinitionInformer) (func(context.Context) error, error) {
	client, err := registration.NewForConfig(front.GenericAPIServer.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	registrar := autoregister.NewAutoRegisterController(front.APIRegistrationInformers.Apiregistration().V1().APIServices(), client)
	for _, gv := range builtInVersions {
		registrar.AddAPIServiceToSync(apiService(gv, builtInPriority))
	}

	registered := sets.New[string]() // An informer calls a handler from one goroutine.
	resync := func(any) {
		served := sets.New[string]()
		for _, obj := range crds.Informer().GetStore().List() {
			crd := obj.(*apiextensionsv1.CustomResourceDefinition)
			for _, gv := range servedVersions(crd) {
				service := apiService(gv, customPriority)
				served.Insert(service.Name)
				if !registered.Has(service.Name) {
					registrar.AddAPIServiceToSync(service)
				}
			}
		}
		for name := range registered.Difference(served) {
			registrar.RemoveAPIServiceToSync(name)
		}
		registered = served
	}
	handler, err := crds.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: resync, DeleteFunc: resync, UpdateFunc: func(_, obj any) { resync(obj) },
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// Started sooner, it would remove the APIServices of CRDs that it has not yet heard of.
		if cache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
			registrar.Run(1, ctx.Done())
		}
		return nil
	}, nil
}

func servedVersions(crd *apiextensionsv1.CustomResourceDefinition) (served []schema.GroupVersion) {
	for _, v := range crd.Spec.Versions {
		if v.Served {
			served = append(served, schema.GroupVersion{Group: crd.Spec.Group, Version: v.Name})
		}
	}
	return served
}

func apiService(gv schema.GroupVersion, priority int32) *apiregistrationv1.APIService {
	return &apiregistrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: gv.Version + "." + gv.Group},
		Spec:       apiregistrationv1.APIServiceSpec{Group: gv.Group, Version: gv.Version, GroupPriorityMinimum: priority, VersionPriority: 100},
	}
}

// serveCurrentOpenAPI replaces the aggregator's index of OpenAPI v3 documents with one that is
// refreshed when asked for. The original is refreshed once a second, which every start would wait out.
func serveCurrentOpenAPI(front *genericapiserver.GenericAPIServer, cfg *common.OpenAPIV3Config) error {
	const root = "/openapi/v3"
	documents := mux.NewPathRecorderMux("openapi")
	index, err := openapiv3.BuildAndRegisterAggregator(openapiv3.NewDownloader(), front.NextDelegate(), front.Handler.GoRestfulContainer, cfg, documents)
	if err != nil {
		return err
	}
	paths := front.Handler.NonGoRestfulMux
	paths.Unregister(root)
	paths.Unregister(root + "/")
	paths.HandlePrefix(root+"/", documents)
	paths.HandleFunc(root, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range index.GetAPIServiceNames() {
			if err := index.UpdateAPIServiceSpec(name); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
		}
		documents.ServeHTTP(w, r)
	})
	return nil
}
