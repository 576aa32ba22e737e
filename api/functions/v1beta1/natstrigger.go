package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

// NATSTrigger delivers the messages of a NATS subject to functions.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="Topic",type=string,JSONPath=`.spec.topic`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type NATSTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which messages go to which functions.
	Spec NATSTriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status eventingv1.DeliveryStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the status.
func (t *NATSTrigger) DeliveryStatus() *eventingv1.DeliveryStatus { return &t.Status }

// NATSTriggerList is a list of NATSTriggers.
//
// +kubebuilder:object:root=true
type NATSTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NATSTrigger `json:"items"`
}

// NATSTriggerSpec says which messages go to which functions.
type NATSTriggerSpec struct {
	// The subject, which may have wildcards.
	Topic string `json:"topic,omitempty"`
	// The Functions of the same namespace that each get every message. An empty selector means all.
	FunctionSelector metav1.LabelSelector `json:"functionSelector,omitempty"`
	// The NATS server, or several with commas between them. The default is the server's NATS_URL.
	URL string `json:"url,omitempty"`
	// A Secret with the TLS settings and credentials for that server.
	Secret string `json:"secret,omitempty"`
	// What happens when a call fails.
	Delivery *eventingv1.DeliverySpec `json:"delivery,omitempty"`
}
