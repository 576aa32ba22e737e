package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/settings"
)

// rawFunction returns nil unless obj is a Function whose spec may be written.
func rawFunction(a admission.Attributes, obj runtime.Object) *unstructured.Unstructured {
	if a.GetKind() != functions.GroupVersion.WithKind("Function") || a.GetSubresource() != "" {
		return nil
	}
	raw, _ := obj.(*unstructured.Unstructured)
	return raw
}

// validateFunction comes after the schema's check, so the objects decode.
func (p *plugin) validateFunction(ctx context.Context, raw, rawOld *unstructured.Unstructured) error {
	var fn, old *functions.Function
	if err := errors.Join(transcode(raw, &fn), transcode(rawOld, &old)); err != nil {
		return err
	}
	warnings, err := ValidateFunction(fn, old, p.current())
	if err == nil && p.processes && (old == nil || !same(fn.Spec, old.Spec)) {
		err = noImage(function.Image(&fn.Spec))
	}
	warn(ctx, warnings)
	return err
}

func defaultFunction(raw *unstructured.Unstructured) {
	if finalizers := raw.GetFinalizers(); slices.Contains(finalizers, functions.KubelessFinalizer) {
		raw.SetFinalizers(slices.DeleteFunc(finalizers, func(name string) bool { return name == functions.KubelessFinalizer }))
	}
	if seconds, ok, _ := unstructured.NestedInt64(raw.Object, "spec", "timeout"); ok {
		_ = unstructured.SetNestedField(raw.Object, fmt.Sprint(seconds), "spec", "timeout")
	}
}

// inFunction moves the paths of a Service to where a Function has them.
var inFunction = strings.NewReplacer("spec.template.metadata.", "metadata.", "spec.template.spec", "spec.deployment.spec.template.spec")

// ValidateFunction checks a Function, and the Service that it would own. Old is nil on a create.
func ValidateFunction(fn, old *functions.Function, s *settings.Settings) (warnings []string, err error) {
	if old != nil && same(fn.Spec, old.Spec) && same(fn.Labels, old.Labels) && same(fn.Annotations, old.Annotations) {
		return nil, nil
	}
	service, warnings, err := function.Service(fn, function.Code{Image: toolchain.Registry + "any", Artifact: build.Checksum(nil)}, &s.Defaults)
	if function.Image(&fn.Spec) == "" {
		more, sourceErr := checkSource(&fn.Spec, s)
		warnings, err = append(warnings, more...), errors.Join(err, sourceErr)
	}
	if err != nil {
		return nil, refusal(err.Error())
	}
	Default(service, nil, "", s)
	if err := Validate(service, nil, s); err != nil {
		return nil, apierrors.NewBadRequest(inFunction.Replace(err.Error()))
	}
	for _, text := range Warnings(service, nil, s) {
		warnings = append(warnings, inFunction.Replace(text))
	}
	return bounded(warnings), nil
}

func checkSource(spec *functions.FunctionSpec, s *settings.Settings) (warnings []string, err error) {
	_, err = function.Source(spec)
	row := s.Runtimes[spec.Runtime]
	if row == nil {
		return nil, errors.Join(err, fmt.Errorf("spec.runtime is %s, but must be one of %s; the ConfigMap %s/config-runtimes adds more",
			show(spec.Runtime), strings.Join(s.Runtimes.Names(), ", "), settings.Namespace))
	}
	if row.Retired {
		warnings = append(warnings, fmt.Sprintf("the runtime %s is retired: the function runs on the current %s", row.Name, row.Title))
	}
	content := spec.Content()
	if spec.Deps != "" && row.DependencyFile == "" {
		warnings = append(warnings, fmt.Sprintf("spec.deps has no effect: the runtime %s has no dependency file", row.Name))
	}
	if given := cmp.Or(spec.FunctionContentType, functions.ContentText); given != content.String() {
		warnings = append(warnings, fmt.Sprintf("spec.function-content-type is %s, and is read as %s", show(given), content))
	}
	return warnings, err
}

// ownedTemplate refuses a change that the Service's Function would undo.
func (c *checker) ownedTemplate(o, old object) {
	owner := function.Owner(o.meta)
	if owner != "" && o.kind == kindService && old.exists() && o.meta.Annotations[functions.AppliedAnnotation] == old.meta.Annotations[functions.AppliedAnnotation] {
		c.add("must not change the field(s)", field.NewPath("spec", "template"),
			fmt.Sprintf("it belongs to the Function %s: change that, or delete it to run a Service of this name; spec.traffic is yours to change", owner))
	}
}

// noImage is for a server that runs processes.
func noImage(image string) error {
	if _, onHost := toolchain.Runtime(image); onHost || image == "" {
		return nil
	}
	return apierrors.NewBadRequest(fmt.Sprintf("cannot run the image %s: this server isolates by process, and so runs only source. "+
		"Deploy the source, or start the server as root with runc installed: sudo rouse up --isolation container", show(image)))
}
