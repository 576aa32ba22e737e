package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

// KafkaTrigger delivers the records of a Kafka topic to functions.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="Topic",type=string,JSONPath=`.spec.topic`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type KafkaTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which records go to which functions.
	Spec KafkaTriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status eventingv1.DeliveryStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the status.
func (t *KafkaTrigger) DeliveryStatus() *eventingv1.DeliveryStatus { return &t.Status }

// KafkaTriggerList is a list of KafkaTriggers.
//
// +kubebuilder:object:root=true
type KafkaTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []KafkaTrigger `json:"items"`
}

// KafkaTriggerSpec says which records go to which functions.
type KafkaTriggerSpec struct {
	// The topic.
	Topic string `json:"topic,omitempty"`
	// The Functions of the same namespace that each get every message. An empty selector means all.
	FunctionSelector metav1.LabelSelector `json:"functionSelector,omitempty"`
	// HOST:PORT of some of the brokers. The default is the server's KAFKA_BROKERS.
	Brokers []string `json:"brokers,omitempty"`
	// A Secret with the TLS and SASL settings for these brokers.
	Secret string `json:"secret,omitempty"`
	// What happens when a call fails.
	Delivery *eventingv1.DeliverySpec `json:"delivery,omitempty"`
}
