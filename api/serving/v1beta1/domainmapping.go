package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// The conditions of a DomainMapping, beside IngressReady and CertificateProvisioned.
const (
	ConditionDomainClaimed     servingv1.ConditionType = "DomainClaimed"
	ConditionReferenceResolved servingv1.ConditionType = "ReferenceResolved"
)

// DomainMapping sends the requests for a domain to a Service. Its name is the domain.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=dm,categories=all;knative;serving
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type DomainMapping struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Where the domain's requests go.
	Spec DomainMappingSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status DomainMappingStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (m *DomainMapping) IsReady() bool { return m.readyIs(corev1.ConditionTrue) }

// IsFailed reports whether Ready is False for the current spec.
func (m *DomainMapping) IsFailed() bool { return m.readyIs(corev1.ConditionFalse) }

func (m *DomainMapping) readyIs(want corev1.ConditionStatus) bool {
	return m.Status.ObservedGeneration == m.Generation && m.Status.Condition(servingv1.ConditionReady).Status == want
}

// DomainMappingList is a list of DomainMappings.
//
// +kubebuilder:object:root=true
type DomainMappingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DomainMapping `json:"items"`
}

// DomainMappingSpec names a domain's target and its certificate.
type DomainMappingSpec struct {
	// The Service or Route that gets the requests, or the core Service of a Route or of one of its tags.
	// +optional
	Ref Reference `json:"ref"`
	// The domain's certificate. Without it, the operator's certificates or ACME provide one.
	TLS *SecretTLS `json:"tls,omitempty"`
}

// Reference names an object in the DomainMapping's namespace.
type Reference struct {
	// serving.knative.dev/v1, or v1 for a core Service.
	APIVersion string `json:"apiVersion,omitempty"`
	// Service or Route.
	Kind string `json:"kind,omitempty"`
	// The object's name.
	Name string `json:"name,omitempty"`
	// The DomainMapping's own namespace, which is also the default.
	Namespace string `json:"namespace,omitempty"`
}

// SecretTLS names a certificate.
type SecretTLS struct {
	// A Secret of the same namespace, with the keys tls.crt and tls.key.
	SecretName string `json:"secretName,omitempty"`
}

// DomainMappingStatus is the observed state of a DomainMapping.
type DomainMappingStatus struct {
	servingv1.Status `json:",inline"`

	// The URL of the domain.
	URL string `json:"url,omitempty"`
	// The same URL, for programs that look for an address.
	Address *servingv1.Addressable `json:"address,omitempty"`
}
