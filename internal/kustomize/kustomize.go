// Package kustomize builds kustomizations with the Kustomize library, taught Rouse's kinds.
// Objects of any other kind come out as stock Kustomize leaves them.
//
// What Kustomize can be told in a transformer configuration, it is told through the files that it
// reads (files.go). The rest wraps its transformers (transformers.go).
package kustomize

import (
	"cmp"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// building guards the library, which keeps its schema in global variables.
var building sync.Mutex

// Build returns the objects of the kustomization in dir, as YAML documents.
func Build(dir string) ([]byte, error) {
	building.Lock()
	defer building.Unlock()
	defer openapi.ResetOpenAPI() // a kustomization's own schema would stay for the next
	if err := wrapTransformers(); err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // kubectl's order, unless the kustomization has sortOptions
	files := newFiles()
	objects, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err = cmp.Or(files.refusal, err); err != nil {
		return nil, err
	}
	for _, obj := range objects.Resources() {
		// Kustomize gives a selector to any v1 Service, and has no way to except a group.
		if servingKind(obj) == "Service" {
			if err := obj.PipeE(yaml.Lookup("spec"), yaml.Clear("selector")); err != nil {
				return nil, err
			}
		}
	}
	return objects.AsYaml()
}

// servingKind returns an object's kind if that is one of Rouse's, or else "".
func servingKind(obj *resource.Resource) string {
	if obj.IsNilOrEmpty() || obj.GetGvk().Group != servingv1.GroupName {
		return ""
	}
	return obj.GetKind()
}

// field returns the value at a path of keys, or nil. A value of the wrong type counts as absent,
// because the server has the better message for it.
func field(node *yaml.RNode, path ...string) *yaml.RNode {
	value, err := node.Pipe(yaml.Lookup(path...))
	if err != nil || yaml.IsMissingOrNull(value) {
		return nil
	}
	return value
}

// entries returns the mappings in a list, which may be nil.
func entries(list *yaml.RNode) []*yaml.RNode {
	if list == nil || list.YNode().Kind != yaml.SequenceNode {
		return nil
	}
	var found []*yaml.RNode
	for _, node := range list.Content() {
		if node.Kind == yaml.MappingNode {
			found = append(found, yaml.NewRNode(node))
		}
	}
	return found
}
