package cli

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

var bareField = strings.NewReplacer("-", "", "_", "")

// checkSpelling refuses those unknown fields of a Kubeless trigger that stand for known ones. The server
// would drop them with a warning, and so leave out a password or select every function.
func checkSpelling(m manifest) (err error) {
	scheme := runtime.NewScheme()
	_ = functions.AddToScheme(scheme)
	kind := scheme.AllKnownTypes()[m.GroupVersionKind()]
	if kind == nil || !m.isTrigger() {
		return nil
	}
	known, _ := kind.FieldByName("Spec")
	spec, _ := m.Object["spec"].(map[string]any)
	for _, field := range reflect.VisibleFields(known.Type) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		for _, given := range slices.Sorted(maps.Keys(spec)) {
			if given != name && strings.EqualFold(bareField.Replace(given), bareField.Replace(name)) {
				err = errors.Join(err, fmt.Errorf("%s: %s has spec.%s; write spec.%s", m.source, m, given, name))
			}
		}
	}
	selector, _ := spec["functionSelector"].(map[string]any)
	for _, given := range slices.Sorted(maps.Keys(selector)) {
		if given != "matchLabels" && given != "matchExpressions" {
			err = errors.Join(err, fmt.Errorf("%s: %s has spec.functionSelector.%s; write labels under spec.functionSelector.matchLabels", m.source, m, given))
		}
	}
	return err
}
