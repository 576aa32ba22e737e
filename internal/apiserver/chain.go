package apiserver

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions/apiextensions/v1"
	extensionsopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	aggregatoropenapi "k8s.io/kube-aggregator/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"

	"rouse.dev/rouse/internal/apiserver/audit"
	"rouse.dev/rouse/internal/apiserver/corekinds"
	coreopenapi "rouse.dev/rouse/internal/apiserver/corekinds/openapi"
	"rouse.dev/rouse/internal/apiserver/etcd"
	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/pods"
)

// chain is the three servers, joined and ready to run.
type chain struct {
	run            func(context.Context) error
	registerGroups func(context.Context) error
	client         kubernetes.Interface
	informers      informers.SharedInformerFactory
	crds           crdinformers.CustomResourceDefinitionInformer
}

func newChain(opts Options, creds *credentials, door *door, db *etcd.Member) (*chain, error) {
	base, err := baseConfig(opts, creds)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(base.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	base.SharedInformerFactory = informers.NewSharedInformerFactory(client, 0)
	access := guard(base, client, opts.Tokens)
	if base.AdmissionControl, err = newAdmission(client, base.SharedInformerFactory, access.Roles, opts.Admission); err != nil {
		return nil, err
	}
	sealer, err := pki.OpenSealer(opts.keysDir())
	if err != nil {
		return nil, err
	}
	door.install(&base.Config)
	derive := func(codecs serializer.CodecFactory, stored runtime.Codec) *genericapiserver.RecommendedConfig {
		cfg := *base
		cfg.Serializer = codecs
		cfg.RESTOptionsGetter = db.Storage(stored, sealer)
		return &cfg
	}

	crdConfig := extensions.Config{
		GenericConfig: derive(extensions.Codecs, extensions.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)),
		ExtraConfig:   extensions.ExtraConfig{CRDRESTOptionsGetter: db.Storage(unstructured.UnstructuredJSONScheme, sealer), MasterCount: 1},
	}
	crdConfig.GenericConfig.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	crdServer, err := crdConfig.Complete().New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}

	coreConfig := derive(corekinds.Codecs, corekinds.StorageCodec())
	coreServer, err := coreConfig.Complete().New("core", crdServer.GenericAPIServer)
	if err != nil {
		return nil, err
	}
	if err := corekinds.Install(coreServer, coreConfig.RESTOptionsGetter, cmp.Or(opts.Pods, pods.NewView(nil)), access); err != nil {
		return nil, err
	}

	frontConfig := aggregator.Config{
		GenericConfig: derive(aggregatorscheme.Codecs, aggregatorscheme.Codecs.LegacyCodec(apiregistrationv1.SchemeGroupVersion)),
		ExtraConfig:   aggregator.ExtraConfig{DisableRemoteAvailableConditionController: true},
	}
	frontConfig.GenericConfig.MergedResourceConfig = aggregator.DefaultAPIResourceConfigSource()
	frontConfig.GenericConfig.SkipOpenAPIInstallation = true // It serves the merged documents instead.
	front, err := frontConfig.Complete().NewWithDelegate(coreServer)
	if err != nil {
		return nil, err
	}
	front.GenericAPIServer.ShutdownTimeout = time.Second // Reached only if a handler ignores the cut.

	c := &chain{client: client, informers: base.SharedInformerFactory, crds: crdServer.Informers.Apiextensions().V1().CustomResourceDefinitions()}
	if c.registerGroups, err = newGroupRegistrar(front, c.crds); err != nil {
		return nil, err
	}
	prepared, err := front.PrepareRun()
	if err != nil {
		return nil, err
	}
	c.run = prepared.Run
	return c, serveCurrentOpenAPI(front.GenericAPIServer, base.OpenAPIV3Config)
}

// baseConfig returns the settings that the three servers share.
func baseConfig(opts Options, creds *credentials) (*genericapiserver.RecommendedConfig, error) {
	cfg := genericapiserver.NewRecommendedConfig(corekinds.Codecs)
	if err := creds.secure(&cfg.Config, opts.Listener); err != nil {
		return nil, err
	}
	cfg.EffectiveVersion = branded{compatibility.DefaultBuildEffectiveVersion(), opts.Version}
	cfg.EnableProfiling = false
	cfg.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	// This hook ends the process if the server stops while it waits. The door does its job.
	cfg.DisabledPostStartHooks.Insert("crd-informer-synced")

	namer := openapi.NewDefinitionNamer(clientscheme.Scheme, extensions.Scheme, aggregatorscheme.Scheme)
	cfg.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(definitions, namer)
	cfg.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(definitions, namer)
	cfg.OpenAPIConfig.Info.Title, cfg.OpenAPIV3Config.Info.Title = "Rouse", "Rouse"

	log := audit.New(filepath.Join(opts.Dir, "audit"), ControllerUser)
	cfg.AuditBackend, cfg.AuditPolicyRuleEvaluator = log, log
	return cfg, nil
}

func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	all := extensionsopenapi.GetOpenAPIDefinitions(ref)
	maps.Copy(all, aggregatoropenapi.GetOpenAPIDefinitions(ref))
	maps.Copy(all, coreopenapi.GetOpenAPIDefinitions(ref))
	return all
}
