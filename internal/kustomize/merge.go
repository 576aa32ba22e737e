package kustomize

import (
	"fmt"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	"sigs.k8s.io/kustomize/kyaml/yaml/walk"
)

const (
	directiveKey      = "$patch"
	mergeKeyExtension = "x-kubernetes-patch-merge-key"
)

// podPaths lead from the spec of each kind that has containers to its pod's fields.
var podPaths = map[string][]string{
	"Service":       {"template", "spec"},
	"Configuration": {"template", "spec"},
	"Revision":      {},
}

func hasContainers(obj *resource.Resource) bool {
	_, ok := podPaths[servingKind(obj)]
	return ok
}

type properties = map[string]spec.Schema

// Ports are missing on purpose: a revision has one, so a patch's port replaces it.
var (
	containerLists = properties{"env": keyedList("name", nil), "volumeMounts": keyedList("mountPath", nil)}
	podLists       = properties{
		"containers":       keyedList("name", containerLists),
		"initContainers":   keyedList("name", containerLists),
		"volumes":          keyedList("name", nil),
		"imagePullSecrets": keyedList("name", nil),
		"hostAliases":      keyedList("ip", nil),
	}
)

func keyedList(key string, fields properties) spec.Schema {
	list := spec.ArrayProperty(new(spec.Schema).WithProperties(fields))
	list.AddExtension("x-kubernetes-patch-strategy", "merge")
	list.AddExtension(mergeKeyExtension, key)
	return *list
}

// mergeSpec moves the spec of patch into that of target.
func mergeSpec(target, patch *resource.Resource) error {
	base, change := field(&target.RNode, "spec"), field(&patch.RNode, "spec")
	if base == nil || change == nil {
		return nil
	}
	path := podPaths[target.GetKind()]
	for _, list := range []string{"containers", "initContainers"} {
		// Any revision has a container to be meant. An init container with a name of its own is a new one.
		if err := pairContainers(field(field(base, path...), list), field(field(change, path...), list), list == "containers"); err != nil {
			return fmt.Errorf("%s: %w", list, err)
		}
	}
	for _, node := range []*yaml.RNode{base, change} {
		if err := requireKeys(field(node, path...), podLists); err != nil {
			return err
		}
	}
	schema := new(spec.Schema).WithProperties(podLists)
	for i := range path {
		schema = new(spec.Schema).SetProperty(path[len(path)-1-i], *schema)
	}
	merged, err := walk.Walker{
		Sources: walk.Sources{base, change},
		Schema:  &openapi.ResourceSchema{Schema: schema},
		Visitor: merge2.Merger{},
		// The base keeps its order, on which $(NAME) in a variable and the indexes of JSON patches depend.
		MergeOptions: yaml.MergeOptions{ListIncreaseDirection: yaml.MergeOptionsListAppend},
	}.Walk()
	if err != nil {
		return err
	}
	for _, list := range []string{"containers", "initContainers"} {
		if err := dropStandInNames(field(field(merged, path...), list)); err != nil {
			return err
		}
	}
	if err := target.PipeE(yaml.SetField("spec", merged)); err != nil {
		return err
	}
	return patch.PipeE(yaml.Clear("spec"))
}

// requireKeys refuses an entry that lacks its list's key, since the merge would drop it.
func requireKeys(node *yaml.RNode, lists properties) error {
	for name, list := range lists {
		key, _ := list.Extensions.GetString(mergeKeyExtension)
		for _, entry := range entries(field(node, name)) {
			if field(entry, key) == nil && !isListDirective(entry) {
				return fmt.Errorf("an entry of %s has no %s; add it, since entries are matched by it", name, key)
			}
			if err := requireKeys(entry, list.Items.Schema.Properties); err != nil {
				return err
			}
		}
	}
	return nil
}

func directive(node *yaml.RNode) string { return yaml.GetValue(field(node, directiveKey)) }

func replacesOrDeletes(node *yaml.RNode) bool {
	return directive(node) == "replace" || directive(node) == "delete"
}

// isListDirective reports whether an entry only says how its whole list is patched.
func isListDirective(entry *yaml.RNode) bool {
	return directive(entry) != "" && len(entry.Content()) == 2
}
