package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/function"
)

// An autoscaler is no object of the server's. It is kept in this field of the spec of the Function that it names.
const autoscalerField = "horizontalPodAutoscaler"

var (
	autoscalerKind     = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	autoscalerVersions = []string{"v1", "v2", "v2beta1", "v2beta2", "v2alpha1"}
)

func (m manifest) isAutoscaler() bool { return m.GroupVersionKind().GroupKind() == autoscalerKind }

// functionName returns the name of the function that the object is, or scales, or else "".
func (m manifest) functionName() string {
	if m.GroupVersionKind() == functionKind {
		return m.GetName()
	} else if !m.isAutoscaler() {
		return ""
	}
	name, _, _ := unstructured.NestedString(m.Object, "spec", "scaleTargetRef", "name")
	return name
}

func checkAutoscaler(m manifest) error {
	kind, _, _ := unstructured.NestedString(m.Object, "spec", "scaleTargetRef", "kind")
	switch {
	case !slices.Contains(autoscalerVersions, m.GroupVersionKind().Version):
		return fmt.Errorf("%s has the apiVersion %s; write autoscaling/v2", m, m.GetAPIVersion())
	case m.functionName() == "" || kind != "Deployment" && kind != functionKind.Kind:
		return fmt.Errorf("%s names no function's Deployment; %s", m, autoscalerRemedy)
	}
	return nil
}

const autoscalerRemedy = "give spec.scaleTargetRef the kind Deployment and a function's name, or scale a Service with the annotations autoscaling.knative.dev/*"

// pairAutoscalers tells each autoscaler of its Function among the others, and refuses a second one for a function.
func pairAutoscalers(autoscalers, others []manifest) error {
	var errs []error
	for i, m := range autoscalers {
		same := func(other manifest) bool {
			return other.functionName() == m.functionName() && other.GetNamespace() == m.GetNamespace()
		}
		if at := slices.IndexFunc(autoscalers[:i], same); at >= 0 {
			errs = append(errs, refusal(m, fmt.Errorf("%s already scales function %s; put all the metrics into one", autoscalers[at], m.functionName())))
		}
		if at := slices.IndexFunc(others, same); at >= 0 {
			if autoscalers[i].scales = &others[at]; hasAutoscaler(others[at].Object) {
				errs = append(errs, refusal(m, fmt.Errorf("%s has a spec.%s of its own; keep one", others[at], autoscalerField)))
			}
		}
	}
	return errors.Join(errs...)
}

// hasAutoscaler is false for the empty block in the manifests that Kubeless prints.
func hasAutoscaler(fn map[string]any) bool {
	metrics, _, _ := unstructured.NestedSlice(fn, "spec", autoscalerField, "spec", "metrics")
	block, _, _ := unstructured.NestedFieldNoCopy(fn, "spec", autoscalerField)
	raw, _ := json.Marshal(block)
	scaling, err := function.Autoscaler(raw)
	return scaling != nil || err != nil || len(metrics) > 0
}

// dropEmptyAutoscaler keeps a Function's manifest from undoing an autoscaler that was applied by itself.
func dropEmptyAutoscaler(fn map[string]any) {
	if !hasAutoscaler(fn) {
		unstructured.RemoveNestedField(fn, "spec", autoscalerField)
	}
}

// withoutLongTexts returns a Function that fits into an annotation. The record only has to show which fields there were.
func withoutLongTexts(fn *unstructured.Unstructured) *unstructured.Unstructured {
	fn = fn.DeepCopy()
	spec, _ := fn.Object["spec"].(map[string]any)
	for name, value := range spec {
		if text, _ := value.(string); len(text) > 16<<10 {
			spec[name] = ""
		}
	}
	return fn
}

// stampIfRelabelled makes a patch of a Function's labels or annotations change its spec too. They
// give a new revision, and only a new generation lets a wait tell that one from the last.
func stampIfRelabelled(text []byte) ([]byte, error) {
	var patch fields
	if err := json.Unmarshal(text, &patch); err != nil {
		return nil, err
	}
	labels, _, _ := unstructured.NestedMap(patch, "metadata", "labels")
	annotations, _, _ := unstructured.NestedMap(patch, "metadata", "annotations")
	if delete(annotations, corev1.LastAppliedConfigAnnotation); len(labels)+len(annotations) == 0 {
		return text, nil
	}
	// It fails only if the patch removes a field on the way there, which changes the spec as well.
	_ = unstructured.SetNestedField(patch, time.Now().UTC().Format(time.RFC3339Nano),
		"spec", "deployment", "spec", "template", "metadata", "annotations", servingv1.DeployedAtAnnotation)
	return json.Marshal(patch)
}

func applyAutoscaler(ctx context.Context, m manifest, dryRun []string) (outcome string, err error) {
	block := m.DeepCopy().Object
	dropServerFieldsAndStatus(block)
	live, err := m.api().Get(ctx, m.functionName(), metav1.GetOptions{})
	switch missing := apierrors.IsNotFound(err); {
	case err != nil && !missing:
		return "", err
	case m.scales != nil && dryRun != nil: // it must suit the function as this apply will leave it
		whole := *m.scales
		whole.Unstructured = whole.DeepCopy()
		if err := unstructured.SetNestedField(whole.Object, block, "spec", autoscalerField); err != nil {
			return "", err
		}
		if missing {
			return outcomeCreated, rehearseElsewhere(ctx, whole)
		}
		_, err = applyObject(ctx, whole, dryRun)
	case missing:
		return "", fmt.Errorf("there is no function %q in namespace %s; %s", m.functionName(), m.GetNamespace(), autoscalerRemedy)
	default:
		err = patchAutoscaler(ctx, m, "add", block, dryRun)
	}
	switch stored, _, _ := unstructured.NestedMap(live.Object, "spec", autoscalerField); {
	case err == nil && equality.Semantic.DeepEqual(stored, block):
		return outcomeUnchanged, nil
	case hasAutoscaler(live.Object):
		return outcomeConfigured, err
	}
	return outcomeCreated, err
}

func deleteAutoscaler(ctx context.Context, m manifest) error {
	live, err := m.api().Get(ctx, m.functionName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if name, _, _ := unstructured.NestedString(live.Object, "spec", autoscalerField, "metadata", "name"); name != m.GetName() {
		return apierrors.NewNotFound(schema.GroupResource{}, m.GetName())
	}
	return patchAutoscaler(ctx, m, "remove", nil, nil)
}

// patchAutoscaler takes the block as a whole, since versions have different fields.
func patchAutoscaler(ctx context.Context, m manifest, operation string, block map[string]any, dryRun []string) error {
	patch, err := json.Marshal([]fields{{"op": operation, "path": "/spec/" + autoscalerField, "value": block}})
	if err != nil {
		return err
	}
	_, err = m.api().Patch(ctx, m.functionName(), types.JSONPatchType, patch, metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager})
	return err
}
