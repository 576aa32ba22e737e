package functions

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/function"
)

const fieldManager = "rouse-function"

// serve applies a function's Service once its code is built, and copies what that says to the status.
// Until then the Service stays as it is, and so does what it serves.
func (c *Controller) serve(ctx context.Context, fn *api.Function, built outcome) (servingv1.Condition, error) {
	isBuilt := built.condition.Status == corev1.ConditionTrue
	service, err := loop.Find[servingv1.Service](ctx, c.client, fn.Namespace, fn.Name)
	if service == nil && err == nil && isBuilt { // an apply would take over one that the cache has yet to see
		service, err = loop.Find[servingv1.Service](ctx, c.live, fn.Namespace, fn.Name)
	}
	switch {
	case err != nil:
		return servingv1.Condition{}, err
	case service == nil:
	case service.DeletionTimestamp != nil, !metav1.IsControlledBy(service, fn) && function.Owner(service) == fn.Name:
		return unknown("", "Waiting for the earlier Service of this name to be removed."), nil
	case !metav1.IsControlledBy(service, fn):
		return failed("NotOwned", "There is a Service %q that this Function does not own: delete it, or choose another name.", fn.Name), nil
	default:
		fn.Status.URL, fn.Status.Address, fn.Status.ConfigurationStatusFields = service.Status.URL, service.Status.Address, service.Status.ConfigurationStatusFields
	}
	if !isBuilt {
		return unknown("", ""), nil
	}
	want, _, err := function.Service(fn, built.code, &c.Settings().Defaults)
	if err != nil {
		return failed("InvalidSpec", "The function cannot be run: %v.", err), nil
	}
	applied, err := c.apply(ctx, fn, want, service)
	switch {
	case loop.Refused(err):
		return failed("CreationFailed", "The Service cannot be stored: %v", err), nil
	case err != nil:
		return servingv1.Condition{}, err
	case applied, service.Status.ObservedGeneration != service.Generation:
		return unknown("Deploying", ""), nil
	}
	ready := service.Status.Condition(servingv1.ConditionReady)
	if ready.Status == corev1.ConditionFalse && ready.Reason == "RevisionFailed" {
		ready.Message += built.hint
	}
	return ready, nil
}

// apply writes nothing if the stored Service, which may be nil, was made from the same wishes. To
// compare the templates would not do, as admission fills one in by the settings of the day.
func (c *Controller) apply(ctx context.Context, fn *api.Function, want, stored *servingv1.Service) (applied bool, err error) {
	want.TypeMeta = metav1.TypeMeta{APIVersion: servingv1.GroupVersion.String(), Kind: "Service"}
	want.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(fn, api.GroupVersion.WithKind("Function"))}
	text, err := json.Marshal(want)
	if err != nil {
		return false, err
	}
	want.Annotations[api.AppliedAnnotation] = build.Checksum(text)
	if stored != nil {
		if stored.Annotations[api.AppliedAnnotation] == want.Annotations[api.AppliedAnnotation] {
			return false, nil
		}
		want.UID = stored.UID
	}
	if text, err = json.Marshal(want); err != nil {
		return false, err
	}
	return true, c.client.Patch(ctx, want, client.RawPatch(types.ApplyPatchType, text), client.FieldOwner(fieldManager), client.ForceOwnership)
}
