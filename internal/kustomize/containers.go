package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// standInPrefix begins the name that a nameless container has during a merge. No real name has a space.
const standInPrefix = "no name "

func nameOf(container *yaml.RNode) string { return yaml.GetValue(field(container, "name")) }

// pairContainers names every container of a base's list and a patch's, so that merging by name
// joins those that are meant to be one. Names are optional in Rouse's kinds, unlike in a Pod.
// With rename, two only containers are one even if their names differ.
func pairContainers(baseList, patchList *yaml.RNode, rename bool) error {
	base, patch := entries(baseList), entries(patchList)
	replaced := slices.ContainsFunc(patch, func(c *yaml.RNode) bool { return isListDirective(c) && replacesOrDeletes(c) })
	patch = slices.DeleteFunc(patch, isListDirective)
	var errs []error
	setName := func(container *yaml.RNode, name string) {
		errs = append(errs, container.PipeE(yaml.SetField("name", yaml.NewStringRNode(name))))
	}
	if !replaced {
		old, change, err := findPair(base, patch, rename)
		if err != nil {
			return err
		}
		if old != nil {
			name := cmp.Or(nameOf(change), nameOf(old), standInPrefix)
			setName(old, name)
			setName(change, name)
		}
	}
	for i, container := range slices.Concat(base, patch) {
		if nameOf(container) == "" {
			setName(container, fmt.Sprint(standInPrefix, i))
		}
	}
	return errors.Join(errs...)
}

// findPair returns the two containers, if any, that are one although their names do not say so.
func findPair(base, patch []*yaml.RNode, rename bool) (old, change *yaml.RNode, err error) {
	olds, changes := unmatched(base, patch), unmatched(patch, base)
	changes = slices.DeleteFunc(changes, func(c *yaml.RNode) bool { return directive(c) == "delete" })
	if len(olds) == 0 || len(changes) == 0 {
		return nil, nil, nil
	}
	if len(base) == 1 && len(patch) == 1 && (rename || nameOf(changes[0]) == "" || field(changes[0], "image") == nil) {
		return olds[0], changes[0], nil
	}
	// A container with a name and an image can be a new one. Any other must amend one that is there.
	partial := slices.DeleteFunc(slices.Clone(changes), func(c *yaml.RNode) bool { return nameOf(c) != "" && field(c, "image") != nil })
	nameless := slices.DeleteFunc(slices.Clone(olds), func(c *yaml.RNode) bool { return nameOf(c) != "" })
	switch {
	case len(partial) == 0 && (len(nameless) == 0 || len(patch) == 1):
		return nil, nil, nil
	case len(partial) == 1 && len(olds) == 1:
		return olds[0], partial[0], nil
	}
	return nil, nil, errors.New("it is not clear which container is which; give each a name, the same in the base and in the patch")
}

// unmatched returns the containers whose name no other has.
func unmatched(containers, others []*yaml.RNode) []*yaml.RNode {
	return slices.DeleteFunc(slices.Clone(containers), func(c *yaml.RNode) bool {
		return nameOf(c) != "" && slices.ContainsFunc(others, func(other *yaml.RNode) bool { return nameOf(other) == nameOf(c) })
	})
}

func dropStandInNames(list *yaml.RNode) error {
	for _, container := range entries(list) {
		if strings.HasPrefix(nameOf(container), standInPrefix) {
			if err := container.PipeE(yaml.Clear("name")); err != nil {
				return err
			}
		}
	}
	return nil
}
