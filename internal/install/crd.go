package install

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
)

// fitCRD makes a CRD acceptable in place of the live one. The server refuses to drop a version in which objects may
// be stored, so each such version stays, unserved.
func fitCRD(crd, live *object) error {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	strategy, _, _ := unstructured.NestedString(live.Object, "spec", "conversion", "strategy")
	spec := child(crd.Object, "spec")
	versions := spec["versions"].([]any)
	for _, name := range stored {
		if slices.ContainsFunc(versions, func(v any) bool { return v.(map[string]any)["name"] == name }) {
			continue
		}
		if strategy == "Webhook" && hasOtherFields(crd.GetName(), name) {
			return fmt.Errorf("nothing was changed: some %s may be stored as %s, which only Knative's webhook can convert; "+
				"start Knative again, run the storage version migration in the post-install jobs of its release, and then run this command again", crd.GetName(), name)
		}
		old := maps.Clone(versions[0].(map[string]any))
		old["name"], old["served"], old["storage"] = name, false, false
		versions = append(versions, old)
	}
	spec["versions"] = versions
	return nil
}

// hasOtherFields reports whether an old version of Knative's has fields that would be dropped unread. The others differ in name alone.
func hasOtherFields(crd, version string) bool {
	if crd == "pingsources.sources.knative.dev" {
		return version != "v1beta2"
	}
	return version == "v1alpha1" && crd != "domainmappings.serving.knative.dev"
}

// takeOver replaces the spec of another platform's CRD. An apply would leave the fields that only other managers
// own, such as a conversion webhook that no longer answers, or preserveUnknownFields.
func (c *Cluster) takeOver(ctx context.Context, crd *object, dryRun []string) error {
	crds := c.in(crd.GetKind(), "")
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := crds.Get(ctx, crd.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		live.Object["spec"] = crd.Object["spec"]
		// With an owner, the CRD and all its objects would go when that does.
		live.SetOwnerReferences(nil)
		unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		unstructured.RemoveNestedField(live.Object, "metadata", "labels", "app.kubernetes.io/version")
		_, err = crds.Update(ctx, live, metav1.UpdateOptions{DryRun: dryRun, FieldManager: fieldManager})
		return err
	})
}
