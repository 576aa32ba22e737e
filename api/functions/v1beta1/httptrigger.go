package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// HTTPTrigger gives a function a host and a path.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function-name`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type HTTPTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which requests reach the function.
	Spec HTTPTriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status HTTPTriggerStatus `json:"status,omitempty,omitzero"`
}

// The conditions of an HTTPTrigger, besides IngressReady and CertificateProvisioned.
const (
	// ConditionPathClaimed says that the trigger has its host and path to itself.
	ConditionPathClaimed servingv1.ConditionType = "PathClaimed"
	// ConditionFunctionResolved says that its Function can be called.
	ConditionFunctionResolved servingv1.ConditionType = "FunctionResolved"
	// ConditionAuthReady says that the passwords are known, if it asks for any.
	ConditionAuthReady servingv1.ConditionType = "AuthReady"
)

// HTTPTriggerList is a list of HTTPTriggers.
//
// +kubebuilder:object:root=true
type HTTPTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HTTPTrigger `json:"items"`
}

// HTTPTriggerSpec says which requests reach the function.
type HTTPTriggerSpec struct {
	// A Function of the same namespace.
	FunctionName string `json:"function-name,omitempty"`
	// The host. Without one, the trigger answers for every host that nothing else has.
	HostName string `json:"host-name,omitempty"`
	// The prefix of the path, with no need for a leading slash.
	Path string `json:"path,omitempty"`
	// Whose treatment of the path to follow: nginx, traefik or kong.
	Gateway string `json:"gateway,omitempty"`
	// Orders a certificate, and redirects plain HTTP.
	TLSAcme bool `json:"tls,omitempty"`
	// A TLS Secret that has the certificate.
	TLSSecret string `json:"tls-secret,omitempty"`
	// A Secret whose key auth holds an htpasswd file.
	BasicAuthSecret string `json:"basic-auth-secret,omitempty"`
	// Lets pages of other origins call the function.
	CORSEnable bool `json:"cors-enable,omitempty"`
}

// HTTPTriggerStatus is the observed state of an HTTPTrigger.
type HTTPTriggerStatus struct {
	servingv1.Status `json:",inline"`

	// Where the function answers.
	URL string `json:"url,omitempty"`
}
