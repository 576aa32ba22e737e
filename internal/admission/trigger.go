package admission

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/admission"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/trigger"
	"rouse.dev/rouse/internal/trigger/kinds"
)

// rawEventing returns nil unless a request may write the spec of a trigger or a Broker. Old is nil on a create.
func rawEventing(a admission.Attributes) (raw, old *unstructured.Unstructured) {
	kind := a.GetKind()
	if a.GetSubresource() == "" && kind.Kind != "Function" && slices.Contains([]string{functions.GroupName, eventingv1.GroupName, sourcesv1.GroupName}, kind.Group) {
		raw, _ = a.GetObject().(*unstructured.Unstructured)
		if a.GetOperation() == admission.Update {
			old, _ = a.GetOldObject().(*unstructured.Unstructured)
		}
	}
	return raw, old
}

func defaultEventing(raw, old *unstructured.Unstructured) {
	if finalizers := raw.GetFinalizers(); slices.ContainsFunc(finalizers, trigger.IsInheritedFinalizer) {
		raw.SetFinalizers(slices.DeleteFunc(finalizers, trigger.IsInheritedFinalizer))
	}
	// An exported trigger names a Function of another server, and would be collected at once.
	if owners := raw.GetOwnerReferences(); old == nil && len(owners) > 0 && raw.GroupVersionKind().Group == functions.GroupName {
		raw.SetOwnerReferences(slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool { return o.APIVersion == functions.GroupVersion.String() }))
	}
	fill := func(value string, path ...string) string {
		given, _, _ := unstructured.NestedString(raw.Object, path...)
		_ = unstructured.SetNestedField(raw.Object, cmp.Or(given, value), path...)
		return cmp.Or(given, value)
	}
	switch raw.GetKind() {
	case "Broker":
		class := eventingv1.DefaultClass
		if old != nil {
			class = cmp.Or(old.GetAnnotations()[eventingv1.ClassAnnotation], class)
		}
		fill(class, "metadata", "annotations", eventingv1.ClassAnnotation)
	case "Trigger":
		if broker := fill("default", "spec", "broker"); len(validation.IsValidLabelValue(broker)) == 0 {
			raw.SetLabels(labels.Merge(raw.GetLabels(), labels.Set{eventingv1.BrokerLabel: broker}))
		}
	case "PingSource":
		fill("* * * * *", "spec", "schedule")
	}
}

func validateEventing(raw, old *unstructured.Unstructured) (warnings []string, err error) {
	if old != nil && same(raw.Object["spec"], old.Object["spec"]) && same(raw.GetAnnotations(), old.GetAnnotations()) {
		return nil, nil
	}
	fixed := func(path ...string) {
		if old == nil {
			return
		}
		now, _, _ := unstructured.NestedFieldNoCopy(raw.Object, path...)
		if was, set, _ := unstructured.NestedFieldNoCopy(old.Object, path...); (set || path[0] == "spec") && !same(was, now) {
			err = errors.Join(err, fmt.Errorf("%s cannot change: delete the %s, and create it anew", strings.Join(path, "."), raw.GetKind()))
		}
	}
	known := eventingv1.ConcurrencyAnnotation
	if raw.GetKind() == "Broker" {
		known = eventingv1.PublicAnnotation
		warnings, err = checkBroker(raw)
		fixed("spec", "config")
		fixed("metadata", "annotations", eventingv1.ClassAnnotation)
	} else {
		i := slices.IndexFunc(kinds.All, func(k trigger.Kind) bool { return reflect.TypeOf(k.Object).Elem().Name() == raw.GetKind() })
		if i < 0 {
			return nil, nil
		}
		obj := kinds.All[i].Object.DeepCopyObject().(trigger.Object)
		if err = transcode(raw, obj); err == nil {
			warnings, err = kinds.All[i].Check(obj)
		}
		_, concurrencyErr := trigger.Concurrency(raw.GetAnnotations(), 1)
		if err = errors.Join(err, concurrencyErr, refusePolicy(raw.GetAnnotations())); raw.GetKind() == "Trigger" {
			fixed("spec", "broker")
		}
	}
	if err != nil {
		return nil, refusal(err.Error())
	}
	for _, key := range sortedKeys(raw.GetAnnotations()) {
		if strings.HasPrefix(key, "rouse.dev/") && key != known && !settings.IsPolicy(key) {
			warnings = append(warnings, annotationsPath.Child(key).String()+" "+unknownAnnotation)
		}
	}
	return bounded(warnings), nil
}

func checkBroker(raw *unstructured.Unstructured) (warnings []string, err error) {
	var broker eventingv1.Broker
	if err := transcode(raw, &broker); err != nil {
		return nil, err
	}
	warnings, err = trigger.CheckDelivery(broker.Spec.Delivery)
	err = errors.Join(err, checkPolicy(broker.Annotations))
	if len(validation.IsDNS1035Label(broker.Name)) > 0 {
		err = errors.Join(err, errors.New("metadata.name becomes part of a host: use up to 63 lower-case letters, digits and dashes, with a letter first"))
	}
	if _, wrong := strconv.ParseBool(cmp.Or(broker.Annotations[eventingv1.PublicAnnotation], "false")); wrong != nil {
		err = errors.Join(err, fmt.Errorf("the annotation %s must be true or false", eventingv1.PublicAnnotation))
	}
	if broker.Spec.Config != nil {
		warnings = append(warnings, "spec.config has no effect: Rouse stores every Broker's events in JetStream")
	}
	if class := broker.Annotations[eventingv1.ClassAnnotation]; class != eventingv1.DefaultClass {
		warnings = append(warnings, fmt.Sprintf("the class %s has no effect: Rouse serves every Broker itself", show(class)))
	}
	return warnings, err
}
