// Package admission fills in and checks the kinds of Serving, Functions, Brokers and triggers, and
// checks the ConfigMaps of the settings.
//
// Default, Validate and Warnings are pure functions of a Serving object, its stored version (nil on
// a create) and the settings. NewPlugin runs them, and the other kinds' rules, inside an API server. An
// update is judged by what it changes, so that new settings never lock an object that is already stored.
package admission

import (
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
)

const (
	kindService       = "Service"
	kindConfiguration = "Configuration"
	kindRoute         = "Route"
	kindRevision      = "Revision"
	kindDomainMapping = "DomainMapping"
)

// object points at the parts of one of the serving kinds. A part that the kind lacks is nil,
// and the zero value stands for no object.
type object struct {
	kind string
	meta *metav1.ObjectMeta
	spec any

	template *servingv1.RevisionTemplateSpec
	route    *servingv1.RouteSpec
	mapping  *v1beta1.DomainMappingSpec
	// revision and revisionMeta are the template's, or a Revision's own.
	revision     *servingv1.RevisionSpec
	revisionMeta *metav1.ObjectMeta
}

func partsOf(obj runtime.Object) object {
	var o object
	switch v := obj.(type) {
	case *servingv1.Service:
		o = object{kind: kindService, meta: &v.ObjectMeta, spec: &v.Spec, template: &v.Spec.Template, route: &v.Spec.RouteSpec}
	case *servingv1.Configuration:
		o = object{kind: kindConfiguration, meta: &v.ObjectMeta, spec: &v.Spec, template: &v.Spec.Template}
	case *servingv1.Route:
		o = object{kind: kindRoute, meta: &v.ObjectMeta, spec: &v.Spec, route: &v.Spec}
	case *servingv1.Revision:
		o = object{kind: kindRevision, meta: &v.ObjectMeta, spec: &v.Spec, revision: &v.Spec, revisionMeta: &v.ObjectMeta}
	case *v1beta1.DomainMapping:
		o = object{kind: kindDomainMapping, meta: &v.ObjectMeta, spec: &v.Spec, mapping: &v.Spec}
	}
	if o.template != nil {
		o.revision, o.revisionMeta = &o.template.Spec, &o.template.ObjectMeta
	}
	return o
}

func (o object) exists() bool { return o.meta != nil }

// revisionPath returns the path of the part called name, metadata or spec, of the object's revision.
func (o object) revisionPath(name string) *field.Path {
	if o.template != nil {
		return field.NewPath("spec", "template", name)
	}
	return field.NewPath(name)
}

// revisionChanged reports whether the object has a template, or is a Revision with a spec, that differs from old's.
func (o object) revisionChanged(old object) bool {
	return !same(o.revision, old.revision) || !same(o.template, old.template)
}

// parentKind returns the kind whose controller makes objects of this kind, if there is one.
func (o object) parentKind() string {
	switch o.kind {
	case kindConfiguration, kindRoute:
		return kindService
	case kindRevision:
		return kindConfiguration
	}
	return ""
}

// owned reports whether the object is a controller's copy of a part of its parent.
func (o object) owned() bool {
	owner := metav1.GetControllerOfNoCopy(o.meta)
	return owner != nil && owner.Kind == o.parentKind() && owner.APIVersion == servingv1.GroupVersion.String()
}

func same(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }
