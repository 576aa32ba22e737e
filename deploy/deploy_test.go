package deploy

import (
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"sigs.k8s.io/yaml"
)

func byKind(t *testing.T) map[string]*apiextensions.CustomResourceDefinition {
	t.Helper()
	crds, err := CRDs()
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]*apiextensions.CustomResourceDefinition{}
	for _, crd := range crds {
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
		internal := &apiextensions.CustomResourceDefinition{}
		if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, internal, nil); err != nil {
			t.Fatal(err)
		}
		kinds[crd.Spec.Names.Kind] = internal
	}
	return kinds
}

func TestCRDsAreValid(t *testing.T) {
	for kind, crd := range byKind(t) {
		if errs := crdvalidation.ValidateCustomResourceDefinition(t.Context(), crd); len(errs) > 0 {
			t.Errorf("%s: %v", kind, errs)
		}
	}
}

func TestServingKindsHaveKnativesNames(t *testing.T) {
	crds := byKind(t)
	for kind, short := range map[string][]string{
		"Service": {"ksvc", "kservice"}, "Configuration": {"config", "cfg"}, "Revision": {"rev"}, "Route": {"rt"},
	} {
		spec := crds[kind].Spec
		if !slices.Equal(spec.Names.ShortNames, short) || !slices.Equal(spec.Names.Categories, []string{"all", "knative", "serving"}) {
			t.Errorf("%s has the names %+v", kind, spec.Names)
		}
		if spec.Subresources == nil || spec.Subresources.Status == nil {
			t.Errorf("%s has no /status", kind)
		}
	}
}

func TestSchemaKeepsEveryFieldForAdmission(t *testing.T) {
	props := byKind(t)["Service"].Spec.Validation.OpenAPIV3Schema
	structural, err := schema.NewStructural(props)
	if err != nil {
		t.Fatal(err)
	}
	validator, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		t.Fatal(err)
	}
	for name, spec := range map[string]string{
		"nameless container": `{template: {spec: {containers: [{image: a.local/b, env: [{name: A, value: b}]}]}}}`,
		"split":              `{traffic: [{tag: old, revisionName: a-00001, percent: 90}, {latestRevision: true, percent: 10}]}`,
		"template metadata":  `{template: {metadata: {name: a-b, generateName: a, namespace: c, creationTimestamp: null, labels: {a: b}, annotations: {c: d}}}}`,
		"portless probes":    `{template: {spec: {containers: [{ports: [{name: h2c}], readinessProbe: {httpGet: {path: /}}, livenessProbe: {grpc: {}}}]}}}`,
		"refused fields":     `{template: {spec: {nodeName: a, volumes: [{nfs: {server: a}}], containers: [{tty: true, lifecycle: {preStop: {sleep: {seconds: 1}}}}]}}}`,
		"folded fields":      `{template: {spec: {initContainers: [{image: a}], affinity: {nodeAffinity: {}}}}}`,
	} {
		var obj map[string]any
		if err := yaml.Unmarshal([]byte("spec: "+spec), &obj); err != nil {
			t.Fatal(err)
		}
		if dropped := pruning.PruneWithOptions(obj, structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(dropped) > 0 {
			t.Errorf("%s: dropped %v", name, dropped)
		}
		if errs := validation.ValidateCustomResource(nil, obj, validator); len(errs) > 0 {
			t.Errorf("%s: %v", name, errs)
		}
	}
}
