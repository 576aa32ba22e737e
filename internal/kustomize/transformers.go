package kustomize

import (
	"errors"
	"reflect"
	"sync"
	_ "unsafe" // for go:linkname

	"sigs.k8s.io/kustomize/api/resmap"
)

// transformerFactories is the library's table of built-in transformers, by an enumeration.
//
// How a patch merges depends on its target as it is at that step of the build, and the library's
// only public way into a step is to let kustomizations run programs. So the table is reached by
// its name. If a new version moves it, wrapTransformers fails, and so does every test.
//
//go:linkname transformerFactories sigs.k8s.io/kustomize/api/internal/plugins/builtinhelpers.TransformerFactories
var transformerFactories map[int]func() resmap.TransformerPlugin

var wrapTransformers = sync.OnceValue(func() error {
	patch := func(stock resmap.TransformerPlugin) resmap.TransformerPlugin { return &patcher{stock: stock} }
	rename := func(stock resmap.TransformerPlugin) resmap.TransformerPlugin { return renamer{stock} }
	wrappers := map[string]func(resmap.TransformerPlugin) resmap.TransformerPlugin{
		"*builtins.PatchTransformerPlugin":               patch,
		"*builtins.PatchStrategicMergeTransformerPlugin": patch,
		"*builtins.PrefixTransformerPlugin":              rename,
		"*builtins.SuffixTransformerPlugin":              rename,
	}
	for key, stock := range transformerFactories {
		name := reflect.TypeOf(stock()).String()
		if wrap, ok := wrappers[name]; ok {
			transformerFactories[key] = func() resmap.TransformerPlugin { return wrap(stock()) }
			delete(wrappers, name)
		}
	}
	if len(wrappers) > 0 {
		return errors.New("this program was built with a Kustomize library that it cannot extend; build it with the versions in its go.mod")
	}
	return nil
})
