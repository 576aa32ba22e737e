// Package v1beta1 holds DomainMapping, the one kind of serving.knative.dev/v1beta1. Its JSON is
// that of Knative Serving.
//
// +kubebuilder:object:generate=true
// +groupName=serving.knative.dev
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupVersion is the API group and version of the kind in this package.
var GroupVersion = schema.GroupVersion{Group: servingv1.GroupName, Version: "v1beta1"}

// AddToScheme registers DomainMapping and its list.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &DomainMapping{}, &DomainMappingList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
