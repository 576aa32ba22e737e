package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// The annotations of a Broker.
const (
	// ClassAnnotation names an implementation, and cannot change. Rouse serves a Broker of any class.
	ClassAnnotation, DefaultClass = GroupName + "/broker.class", "Rouse"
	// PublicAnnotation, set to "true", gives the Broker a public host, at which anyone can send it events.
	PublicAnnotation = "rouse.dev/public"
)

// The conditions of a Broker, beside Ready and ConditionResolved.
const (
	ConditionStorageReady servingv1.ConditionType = "StorageReady"
	ConditionAddressable  servingv1.ConditionType = "Addressable"
)

// Broker stores the CloudEvents that are sent to its address, until each of its Triggers has delivered them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all;knative;eventing
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.address.url`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Broker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The defaults of its Triggers.
	Spec BrokerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status BrokerStatus `json:"status,omitempty,omitzero"`
}

// BrokerList is a list of Brokers.
//
// +kubebuilder:object:root=true
type BrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Broker `json:"items"`
}

// BrokerSpec is the defaults of a Broker's Triggers.
type BrokerSpec struct {
	// Has no effect, and cannot change.
	Config *Reference `json:"config,omitempty"`
	// What happens when a call fails, for the Triggers that say nothing of it.
	Delivery *DeliverySpec `json:"delivery,omitempty"`
}

// BrokerStatus is the observed state of a Broker.
type BrokerStatus struct {
	servingv1.Status `json:",inline"`

	// Where services and sources send events.
	Address *servingv1.Addressable `json:"address,omitempty"`
	// Where anyone can, if the Broker has the annotation rouse.dev/public.
	URL string `json:"url,omitempty"`
	// The address of the dead letter sink.
	DeadLetterSinkURI string `json:"deadLetterSinkUri,omitempty"`
}
