package kustomize

import (
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"rouse.dev/rouse/internal/kustomize/textfile"
)

// patcher wraps an entry of patches, or all of patchesStrategicMerge. It takes over from the stock
// transformer only where a strategic-merge patch meets a kind that has containers.
type patcher struct {
	stock   resmap.TransformerPlugin
	target  *types.Selector
	patches []patch
}

type patch struct {
	*resource.Resource
	source string // for messages
}

func (p *patcher) Config(h *resmap.PluginHelpers, config []byte) error {
	var c struct {
		Path, Patch string
		Target      *types.Selector
		Options     types.PatchArgs
		// The form of patchesStrategicMerge, where a path may also be a patch's text.
		Paths   []string
		Patches string
	}
	if err := yaml.Unmarshal(config, &c); err != nil {
		return err
	}
	p.target = c.Target
	objects := h.ResmapFactory().RF()
	for _, entry := range append(c.Paths, c.Path, c.Patch, c.Patches) {
		if entry == "" {
			continue
		}
		text, source := []byte(entry), "an inline patch in "+h.Loader().Root()
		_, err := objects.SliceFromBytes(text)
		if entry == c.Path || err != nil && entry != c.Patch {
			source = fmt.Sprintf("the patch %s in %s", entry, h.Loader().Root())
			if text, err = h.Loader().Load(entry); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
		if text, err = textfile.DecodeYAML(text); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		// A list is a JSON patch. For anything else, the stock transformer would not give the cause.
		parsed, err := objects.SliceFromBytes(text)
		if err != nil && yaml.Unmarshal(text, new([]any)) != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		for _, obj := range parsed {
			if c.Options.AllowNameChange {
				obj.AllowNameChange()
			}
			if c.Options.AllowKindChange {
				obj.AllowKindChange()
			}
			p.patches = append(p.patches, patch{obj, source})
		}
	}
	return p.stock.Config(h, config)
}

func (p *patcher) Transform(objects resmap.ResMap) error {
	meetsContainers := func(one patch) bool {
		targets, _ := p.targets(objects, one)
		return slices.ContainsFunc(targets, hasContainers)
	}
	// Several patches under one target are an error, which the stock transformer reports.
	if p.target != nil && len(p.patches) > 1 || !slices.ContainsFunc(p.patches, meetsContainers) {
		return p.stock.Transform(objects)
	}
	for _, one := range p.patches {
		targets, err := p.targets(objects, one)
		if err != nil {
			return fmt.Errorf("%s: %w", one.source, err)
		}
		for _, target := range targets {
			name := target.GetKind() + " " + target.GetName()
			if err := applyPatch(objects, target, one.DeepCopy()); err != nil {
				return fmt.Errorf("%s does not fit %s: %w", one.source, name, err)
			}
		}
	}
	return nil
}

func (p *patcher) targets(objects resmap.ResMap, one patch) ([]*resource.Resource, error) {
	if p.target != nil {
		return objects.Select(*p.target)
	}
	target, err := objects.GetById(one.OrgId())
	if err != nil {
		return nil, err
	}
	return []*resource.Resource{target}, nil
}

// applyPatch consumes patch. The library still merges the metadata, since it guards names and kinds.
func applyPatch(objects resmap.ResMap, target, patch *resource.Resource) error {
	if hasContainers(target) && !replacesOrDeletes(&patch.RNode) {
		if err := mergeSpec(target, patch); err != nil {
			return err
		}
	}
	return objects.ApplySmPatch(resource.MakeIdSet([]*resource.Resource{target}), patch)
}
