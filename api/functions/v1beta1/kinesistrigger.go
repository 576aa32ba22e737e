package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

// KinesisTrigger delivers the records of a Kinesis stream to a function.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function-name`
// +kubebuilder:printcolumn:name="Stream",type=string,JSONPath=`.spec.stream`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type KinesisTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which records go to which function.
	Spec KinesisTriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status eventingv1.DeliveryStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the status.
func (t *KinesisTrigger) DeliveryStatus() *eventingv1.DeliveryStatus { return &t.Status }

// KinesisTriggerList is a list of KinesisTriggers.
//
// +kubebuilder:object:root=true
type KinesisTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []KinesisTrigger `json:"items"`
}

// KinesisTriggerSpec says which records go to which function.
type KinesisTriggerSpec struct {
	// A Function of the same namespace.
	FunctionName string `json:"function-name,omitempty"`
	// The stream's region.
	Region string `json:"aws-region,omitempty"`
	// The stream's name.
	Stream string `json:"stream,omitempty"`
	// One shard, such as shardId-000000000000. The default is all.
	Shard string `json:"shard,omitempty"`
	// A Secret with the keys aws_access_key_id and aws_secret_access_key.
	Secret string `json:"secret,omitempty"`
	// A URL in place of the region's own.
	Endpoint string `json:"endpoint,omitempty"`
	// What happens when a call fails.
	Delivery *eventingv1.DeliverySpec `json:"delivery,omitempty"`
}
