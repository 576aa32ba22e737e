package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// BrokerLabel is put on each Trigger, with the name of its Broker.
const BrokerLabel = GroupName + "/broker"

// Trigger delivers those events of a Broker that pass a filter.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all;knative;eventing
// +kubebuilder:printcolumn:name="Broker",type=string,JSONPath=`.spec.broker`
// +kubebuilder:printcolumn:name="Subscriber_URI",type=string,JSONPath=`.status.subscriberUri`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Trigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which events go where.
	Spec TriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status TriggerStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the part of the status that every trigger has.
func (t *Trigger) DeliveryStatus() *DeliveryStatus { return &t.Status.DeliveryStatus }

// TriggerList is a list of Triggers.
//
// +kubebuilder:object:root=true
type TriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Trigger `json:"items"`
}

// TriggerSpec says which events go where.
type TriggerSpec struct {
	// A Broker of the same namespace. The default is "default", and it cannot change.
	Broker string `json:"broker,omitempty"`
	// Which events are delivered. The default is all.
	Filter *TriggerFilter `json:"filter,omitempty"`
	// Not allowed: it is outside the specification. Use filter.
	// +kubebuilder:pruning:PreserveUnknownFields
	Filters []runtime.RawExtension `json:"filters,omitempty"`
	// Where they go.
	// +optional
	Subscriber Destination `json:"subscriber"`
	// What happens when a call fails. If it is set, nothing is taken from the Broker's.
	Delivery *DeliverySpec `json:"delivery,omitempty"`
}

// TriggerFilter selects events.
type TriggerFilter struct {
	// An event must have each of these attributes, with exactly this value. An empty value stands for any.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// TriggerStatus is the observed state of a Trigger.
type TriggerStatus struct {
	DeliveryStatus `json:",inline"`

	// The subscriber's address, or nothing while it has none.
	SubscriberURI string `json:"subscriberUri,omitempty"`
}
