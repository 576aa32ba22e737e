// Package v1beta1 holds the kinds of the API group kubeless.io/v1beta1. Their JSON is that of
// Kubeless, with a status added.
//
// +kubebuilder:object:generate=true
// +groupName=kubeless.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupName is the API group of the kinds in this package.
const GroupName = "kubeless.io"

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1beta1"}

// AddToScheme registers the kinds of this package and their lists.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Function{}, &FunctionList{}, &HTTPTrigger{}, &HTTPTriggerList{}, &CronJobTrigger{}, &CronJobTriggerList{},
		&KafkaTrigger{}, &KafkaTriggerList{}, &NATSTrigger{}, &NATSTriggerList{}, &KinesisTrigger{}, &KinesisTriggerList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
