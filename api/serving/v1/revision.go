package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Revision is one version of a program and its settings. Its spec never changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=rev,categories=all;knative;serving
// +kubebuilder:printcolumn:name="Config Name",type=string,JSONPath=`.metadata.labels['serving\.knative\.dev/configuration']`
// +kubebuilder:printcolumn:name="Generation",type=string,JSONPath=`.metadata.labels['serving\.knative\.dev/configurationGeneration']`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
// +kubebuilder:printcolumn:name="Actual Replicas",type=integer,JSONPath=`.status.actualReplicas`
// +kubebuilder:printcolumn:name="Desired Replicas",type=integer,JSONPath=`.status.desiredReplicas`
type Revision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The containers to run, and the limits on their requests.
	Spec RevisionSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status RevisionStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (r *Revision) IsReady() bool { return r.Status.readyIs(corev1.ConditionTrue, r.Generation) }

// IsFailed reports whether Ready is False for the current spec.
func (r *Revision) IsFailed() bool { return r.Status.readyIs(corev1.ConditionFalse, r.Generation) }

// RevisionList is a list of Revisions.
//
// +kubebuilder:object:root=true
type RevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Revision `json:"items"`
}

// RevisionSpec is a PodSpec with limits on requests.
type RevisionSpec struct {
	corev1.PodSpec `json:",inline"`

	// The most requests that one instance is given at a time. 0, the default, means no limit.
	ContainerConcurrency *int64 `json:"containerConcurrency,omitempty"`
	// How long a whole request may take, time in the queue included. The default is 300.
	TimeoutSeconds *int64 `json:"timeoutSeconds,omitempty"`
	// How long a request may wait for its response to begin. The default is 300 where timeoutSeconds is longer than that; otherwise only timeoutSeconds applies.
	ResponseStartTimeoutSeconds *int64 `json:"responseStartTimeoutSeconds,omitempty"`
	// How long a request may go without a byte from the program. If unset or 0, there is no such limit.
	IdleTimeoutSeconds *int64 `json:"idleTimeoutSeconds,omitempty"`
}

// ServingContainer returns the container that gets the requests: the only one, or the
// first that declares a port. It is never nil for a valid spec.
func (s *RevisionSpec) ServingContainer() *corev1.Container {
	for i := range s.Containers {
		if len(s.Containers) == 1 || len(s.Containers[i].Ports) > 0 {
			return &s.Containers[i]
		}
	}
	return nil
}

// Port returns the port that gets the requests, 8080 by default, and whether it speaks
// HTTP/2 without TLS rather than HTTP/1.1.
func (s *RevisionSpec) Port() (port int32, h2c bool) {
	if c := s.ServingContainer(); c != nil && len(c.Ports) > 0 {
		port, h2c = c.Ports[0].ContainerPort, c.Ports[0].Name == "h2c"
	}
	if port == 0 {
		port = 8080
	}
	return port, h2c
}

// RevisionStatus is the observed state of a Revision.
type RevisionStatus struct {
	Status `json:",inline"`

	// Where the revision's logs can be read, if the operator has set such an address.
	LogURL string `json:"logUrl,omitempty"`
	// The image that each container runs, in the order of spec.containers.
	ContainerStatuses []ContainerStatus `json:"containerStatuses,omitempty"`
	// The image that each init container runs, in the order of spec.initContainers.
	InitContainerStatuses []ContainerStatus `json:"initContainerStatuses,omitempty"`
	// How many instances are ready.
	ActualReplicas *int32 `json:"actualReplicas,omitempty"`
	// How many instances the load calls for.
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
}

// ContainerStatus records the image that a container's tag stood for when the Revision was made.
type ContainerStatus struct {
	// The container's name.
	Name string `json:"name,omitempty"`
	// The image by digest. Empty for registries whose tags are not resolved.
	ImageDigest string `json:"imageDigest,omitempty"`
}
