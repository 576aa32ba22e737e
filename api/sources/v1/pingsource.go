// Package v1 holds the kind of the API group sources.knative.dev/v1 that Rouse serves.
//
// +kubebuilder:object:generate=true
// +groupName=sources.knative.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupName is the API group of the kinds in this package.
const GroupName = "sources.knative.dev"

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1"}

// AddToScheme registers the kinds of this package and their lists.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &PingSource{}, &PingSourceList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// PingSource sends a CloudEvent on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all;knative;sources
// +kubebuilder:metadata:labels="duck.knative.dev/source=true"
// +kubebuilder:printcolumn:name="Sink",type=string,JSONPath=`.status.sinkUri`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type PingSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// When to send what, and where.
	Spec PingSourceSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status PingSourceStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the part of the status that every trigger has.
func (p *PingSource) DeliveryStatus() *eventingv1.DeliveryStatus { return &p.Status.DeliveryStatus }

// PingSourceList is a list of PingSources.
//
// +kubebuilder:object:root=true
type PingSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PingSource `json:"items"`
}

// PingSourceSpec says when to send what, and where.
type PingSourceSpec struct {
	// Five cron fields, six with seconds first, or a descriptor such as @hourly. The default is every minute.
	Schedule string `json:"schedule,omitempty"`
	// The schedule's time zone, such as Europe/Paris. The default is UTC.
	Timezone string `json:"timezone,omitempty"`
	// The media type of the data.
	ContentType string `json:"contentType,omitempty"`
	// The event's data, as text.
	Data string `json:"data,omitempty"`
	// The event's data, in base64.
	DataBase64 string `json:"dataBase64,omitempty"`
	// Where the events go.
	// +optional
	Sink eventingv1.Destination `json:"sink"`
	// What is added to each event.
	CloudEventOverrides *CloudEventOverrides `json:"ceOverrides,omitempty"`
}

// CloudEventOverrides is what a source adds to each event.
type CloudEventOverrides struct {
	// Extension attributes, by name.
	Extensions map[string]string `json:"extensions,omitempty"`
}

// PingSourceStatus is the observed state of a PingSource.
type PingSourceStatus struct {
	eventingv1.DeliveryStatus `json:",inline"`

	// The sink's address, or nothing while it has none.
	SinkURI string `json:"sinkUri,omitempty"`
}
