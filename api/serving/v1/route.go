package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Route gives revisions a URL and shares its requests between them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=rt,categories=all;knative;serving
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Route struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// How to share requests between revisions.
	Spec RouteSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status RouteStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (r *Route) IsReady() bool { return r.Status.readyIs(corev1.ConditionTrue, r.Generation) }

// IsFailed reports whether Ready is False for the current spec.
func (r *Route) IsFailed() bool { return r.Status.readyIs(corev1.ConditionFalse, r.Generation) }

// RouteList is a list of Routes.
//
// +kubebuilder:object:root=true
type RouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Route `json:"items"`
}

// RouteSpec holds the traffic split of a Route or Service.
type RouteSpec struct {
	// The revisions that get requests. The percentages add up to 100. On a Service the default sends everything to the latest ready revision.
	Traffic []TrafficTarget `json:"traffic,omitempty"`
}

// TrafficTarget is one share of a traffic split.
type TrafficTarget struct {
	// Gives this target a URL of its own, whatever its percentage.
	Tag string `json:"tag,omitempty"`
	// The revision that gets this share.
	RevisionName string `json:"revisionName,omitempty"`
	// The Configuration whose latest ready revision gets this share. Only for the spec of a Route, in place of revisionName.
	ConfigurationName string `json:"configurationName,omitempty"`
	// Whether this share moves to each new revision once that is ready. True exactly when revisionName is unset in the spec.
	LatestRevision *bool `json:"latestRevision,omitempty"`
	// The share of the main URL's requests, from 0 to 100. The default is 0.
	Percent *int64 `json:"percent,omitempty"`
	// The URL of a tagged target. It appears only in the status.
	URL string `json:"url,omitempty"`
}

// Addressable is an address for callers inside the platform.
type Addressable struct {
	// The URL that other services call.
	URL string `json:"url,omitempty"`
}

// RouteStatusFields are the status fields that a Service copies from its Route.
type RouteStatusFields struct {
	// The main URL, whose requests are shared as traffic says.
	URL string `json:"url,omitempty"`
	// The address for callers inside the platform.
	Address *Addressable `json:"address,omitempty"`
	// The split in force, with every target resolved to a revision.
	Traffic []TrafficTarget `json:"traffic,omitempty"`
}

// RouteStatus is the observed state of a Route.
type RouteStatus struct {
	Status            `json:",inline"`
	RouteStatusFields `json:",inline"`
}
