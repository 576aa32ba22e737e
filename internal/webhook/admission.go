// Package webhook is the side of a cluster's controller that the API server calls: admission, the
// guard of Rouse's own routes, and the certificate of both.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/warning"
	review "sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Admission adds /default and /validate to mux. They run the plugin that one machine has in its API server.
func Admission(mux *http.ServeMux, plugin kadmission.Interface) {
	mux.Handle("POST /default", hook(plugin.(kadmission.MutationInterface).Admit, true))
	mux.Handle("POST /validate", hook(plugin.(kadmission.ValidationInterface).Validate, false))
}

type warnings []string

func (w *warnings) AddWarning(_, text string) { *w = append(*w, text) }

func hook(step func(context.Context, kadmission.Attributes, kadmission.ObjectInterfaces) error, mutates bool) http.Handler {
	return &review.Webhook{Handler: review.HandlerFunc(func(ctx context.Context, req review.Request) review.Response {
		obj, objErr := decode(req.Kind.Kind, req.Object.Raw)
		old, oldErr := decode(req.Kind.Kind, req.OldObject.Raw)
		if err := errors.Join(objErr, oldErr); err != nil {
			return review.Errored(http.StatusBadRequest, err)
		}
		var said warnings
		err := step(warning.WithWarningRecorder(ctx, &said), kadmission.NewAttributesRecord(
			obj, old, schema.GroupVersionKind(req.Kind), req.Namespace, req.Name, schema.GroupVersionResource(req.Resource), req.SubResource,
			kadmission.Operation(req.Operation), nil, false, &user.DefaultInfo{Name: req.UserInfo.Username}), nil)
		if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return review.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refusal.ErrStatus}}
		}
		if err != nil {
			return review.Errored(http.StatusBadRequest, err)
		}
		if !mutates {
			return review.Allowed("").WithWarnings(said...)
		}
		changed, err := json.Marshal(obj)
		if err != nil {
			return review.Errored(http.StatusInternalServerError, err)
		}
		return review.PatchResponseFromRaw(req.Object.Raw, changed)
	})}
}

// decode returns an object in the form that an API server has it in.
func decode(kind string, raw []byte) (runtime.Object, error) {
	if raw == nil {
		return nil, nil
	}
	var obj runtime.Object = &unstructured.Unstructured{}
	if kind == "ConfigMap" {
		obj = &corev1.ConfigMap{}
	}
	return obj, json.Unmarshal(raw, obj)
}
