package kustomize

import (
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// renamer wraps namePrefix and nameSuffix. A revision's name begins with that of its Service or
// Configuration, so it changes too; Kustomize follows only the names of objects in the build.
type renamer struct{ resmap.TransformerPlugin }

func (r renamer) Transform(objects resmap.ResMap) error {
	before := map[*resource.Resource]string{}
	for _, obj := range objects.Resources() {
		if kind := servingKind(obj); kind == "Service" || kind == "Configuration" || kind == "Revision" {
			before[obj] = obj.GetName()
		}
	}
	if err := r.TransformerPlugin.Transform(objects); err != nil {
		return err
	}
	for _, obj := range objects.Resources() {
		if servingKind(obj) == "" {
			continue
		}
		if name := field(&obj.RNode, "spec", "template", "metadata", "name"); name != nil {
			renameRevision(name.YNode(), obj, map[*resource.Resource]string{obj: before[obj]})
		}
		for _, target := range entries(field(&obj.RNode, "spec", "traffic")) {
			if name := field(target, "revisionName"); name != nil {
				renameRevision(name.YNode(), obj, before)
			}
		}
	}
	return nil
}

// renameRevision updates the name of a revision that appears in referrer. Its parent is the referrer
// if that fits, or else the object with the longest former name that does.
func renameRevision(name *yaml.Node, referrer *resource.Resource, before map[*resource.Resource]string) {
	var parent *resource.Resource
	for obj, former := range before {
		switch {
		case !obj.CurId().IsNsEquals(referrer.CurId()):
		case obj.GetKind() == "Revision":
			if former == name.Value {
				return // an ordinary name reference
			}
		case !strings.HasPrefix(name.Value, former+"-"):
		case obj == referrer, parent != referrer && len(former) > len(before[parent]):
			parent = obj
		}
	}
	if parent != nil {
		name.Value = parent.GetName() + strings.TrimPrefix(name.Value, before[parent])
	}
}
