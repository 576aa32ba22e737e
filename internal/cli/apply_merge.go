package cli

import (
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// recorded returns a copy of obj that carries its own text in kubectl's last-applied annotation.
// That record is how the next apply, by either program, learns which fields have left the file.
// Server-side apply would keep the fields that a plain `kubectl apply` had set.
func recorded(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	dropServerFields(obj.Object)
	annotations, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "annotations")
	if err != nil {
		return nil, err
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	obj.SetAnnotations(annotations)
	record := obj
	if obj.GroupVersionKind() == functionKind {
		dropEmptyAutoscaler(obj.Object)
		record = withoutLongTexts(obj)
	}
	if obj.GroupVersionKind().Group == functionKind.Group && triggerKindOf(obj.GroupVersionKind()) != nil {
		dropFunctionOwners(obj)
	}
	text, err := record.MarshalJSON()
	annotations[corev1.LastAppliedConfigAnnotation] = string(text)
	obj.SetAnnotations(annotations)
	return obj, err
}

// dropFunctionOwners is for an exported trigger, which would be collected with a Function that this server never had.
func dropFunctionOwners(trigger *unstructured.Unstructured) {
	owners := slices.DeleteFunc(trigger.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.APIVersion == trigger.GetAPIVersion() })
	if len(owners) == 0 {
		owners = nil // an empty list would take off the owner that the server sets
	}
	trigger.SetOwnerReferences(owners)
}

// mergePatch returns the patch that sets on live what wanted has, and removes what only the last apply had.
func mergePatch(wanted, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	last := map[string]any{}
	if text := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &last); err != nil {
			return "", nil, fmt.Errorf("the stored annotation %s is damaged (%w); remove it with kubectl annotate", corev1.LastAppliedConfigAnnotation, err)
		}
		dropServerFields(last)
	}
	if wanted.GroupVersionKind() == functionKind {
		dropEmptyAutoscaler(last)
		// These describe the source, so they go with it, whoever wrote them.
		if _, given, _ := unstructured.NestedFieldNoCopy(wanted.Object, "spec", "function"); given {
			for _, name := range []string{"checksum", "function-content-type"} {
				_ = unstructured.SetNestedField(last, "", "spec", name)
			}
		}
	}
	if wanted.GroupVersionKind() == secretKind {
		wanted = wanted.DeepCopy()
		foldStringData(wanted.Object)
		foldStringData(last)
	}
	var docs [3][]byte
	for i, obj := range []map[string]any{last, wanted.Object, live.Object} {
		var err error
		if docs[i], err = json.Marshal(obj); err != nil {
			return "", nil, err
		}
	}
	builtIn, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil {
		// Custom resources take no strategic patch.
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(docs[0], docs[1], docs[2])
		if err == nil && wanted.GroupVersionKind() == functionKind {
			patch, err = stampIfRelabelled(patch)
		}
		return types.MergePatchType, patch, err
	}
	listKeys, err := strategicpatch.NewPatchMetaFromStruct(builtIn)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(docs[0], docs[1], docs[2], listKeys, true)
	return types.StrategicMergePatchType, patch, err
}

// foldStringData moves a Secret's stringData to where the server keeps it. A key that leaves
// stringData would otherwise stay in data. Values of the wrong type are left for the server to refuse.
func foldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		text, ok := value.(string)
		if ok && unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) == nil {
			delete(plain, key)
		}
	}
}

// dropServerFields lets an object that was read from a server be applied again, there or elsewhere.
func dropServerFields(obj map[string]any) {
	for _, name := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(obj, "metadata", name)
	}
}

func dropServerFieldsAndStatus(obj map[string]any) {
	dropServerFields(obj)
	delete(obj, "status")
}

// sameContent ignores what a controller may have written between two reads.
func sameContent(a, b *unstructured.Unstructured) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, obj := range []map[string]any{a.Object, b.Object} {
		dropServerFieldsAndStatus(obj)
	}
	return equality.Semantic.DeepEqual(a.Object, b.Object)
}
