// Package v1 holds the kinds of the API group eventing.knative.dev/v1, and the delivery options and
// status that every kind of trigger shares.
//
// +kubebuilder:object:generate=true
// +groupName=eventing.knative.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupName is the API group of the kinds in this package.
const GroupName = "eventing.knative.dev"

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1"}

// AddToScheme registers the kinds of this package and their lists.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Broker{}, &BrokerList{}, &Trigger{}, &TriggerList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
