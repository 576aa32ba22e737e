package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Configuration holds a template, and makes a new Revision whenever the template changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=config;cfg,categories=all;knative;serving
// +kubebuilder:printcolumn:name="LatestCreated",type=string,JSONPath=`.status.latestCreatedRevisionName`
// +kubebuilder:printcolumn:name="LatestReady",type=string,JSONPath=`.status.latestReadyRevisionName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Configuration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	Spec ConfigurationSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status ConfigurationStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (c *Configuration) IsReady() bool { return c.Status.readyIs(corev1.ConditionTrue, c.Generation) }

// IsFailed reports whether Ready is False for the current spec.
func (c *Configuration) IsFailed() bool { return c.Status.readyIs(corev1.ConditionFalse, c.Generation) }

// ConfigurationList is a list of Configurations.
//
// +kubebuilder:object:root=true
type ConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Configuration `json:"items"`
}

// ConfigurationSpec holds the template of a Configuration or Service.
type ConfigurationSpec struct {
	// The next revision. Any change here, metadata included, makes a new one.
	// +optional
	Template RevisionTemplateSpec `json:"template"`
}

// RevisionTemplateSpec describes a Revision to be made.
type RevisionTemplateSpec struct {
	// The revision's labels, its annotations (scaling settings go here) and, optionally, its name.
	metav1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	// The containers to run, and the limits on their requests.
	Spec RevisionSpec `json:"spec,omitempty"`
}

// ConfigurationStatusFields are the status fields that a Service copies from its Configuration.
type ConfigurationStatusFields struct {
	// The newest revision that has become ready.
	LatestReadyRevisionName string `json:"latestReadyRevisionName,omitempty"`
	// The newest revision, ready or not.
	LatestCreatedRevisionName string `json:"latestCreatedRevisionName,omitempty"`
}

// ConfigurationStatus is the observed state of a Configuration.
type ConfigurationStatus struct {
	Status                    `json:",inline"`
	ConfigurationStatusFields `json:",inline"`
}
