// Package v1alpha1 holds ClusterDomainClaim, of networking.internal.knative.dev/v1alpha1. Its JSON
// is that of Knative Serving.
//
// +kubebuilder:object:generate=true
// +groupName=networking.internal.knative.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupVersion is the API group and version of the kind in this package.
var GroupVersion = schema.GroupVersion{Group: "networking.internal.knative.dev", Version: "v1alpha1"}

// AddToScheme registers ClusterDomainClaim and its list.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &ClusterDomainClaim{}, &ClusterDomainClaimList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// ClusterDomainClaim gives one namespace the right to map a domain. Its name is the domain.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cdc,categories=knative-internal;networking
type ClusterDomainClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Who holds the domain.
	Spec ClusterDomainClaimSpec `json:"spec"`
}

// ClusterDomainClaimSpec names the holder of a domain.
type ClusterDomainClaimSpec struct {
	// The namespace whose DomainMapping may use the domain.
	Namespace string `json:"namespace"`
}

// ClusterDomainClaimList is a list of ClusterDomainClaims.
//
// +kubebuilder:object:root=true
type ClusterDomainClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterDomainClaim `json:"items"`
}
