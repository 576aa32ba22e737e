package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Service runs a container behind a URL and scales it with its requests. It owns a
// Configuration and a Route of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ksvc;kservice,categories=all;knative;serving
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="LatestCreated",type=string,JSONPath=`.status.latestCreatedRevisionName`
// +kubebuilder:printcolumn:name="LatestReady",type=string,JSONPath=`.status.latestReadyRevisionName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run, and how to share requests between its revisions.
	Spec ServiceSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status ServiceStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (s *Service) IsReady() bool { return s.Status.readyIs(corev1.ConditionTrue, s.Generation) }

// IsFailed reports whether Ready is False for the current spec.
func (s *Service) IsFailed() bool { return s.Status.readyIs(corev1.ConditionFalse, s.Generation) }

// ServiceList is a list of Services.
//
// +kubebuilder:object:root=true
type ServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Service `json:"items"`
}

// ServiceSpec is the spec of a Service's Configuration joined with that of its Route.
type ServiceSpec struct {
	ConfigurationSpec `json:",inline"`
	RouteSpec         `json:",inline"`

	// Has no effect. Kustomize's commonLabels adds it, since it takes this kind for a core Service.
	Selector map[string]string `json:"selector,omitempty"`
}

// ServiceStatus is the status of a Service's Configuration joined with that of its Route.
type ServiceStatus struct {
	Status                    `json:",inline"`
	ConfigurationStatusFields `json:",inline"`
	RouteStatusFields         `json:",inline"`
}
