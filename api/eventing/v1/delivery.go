package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// ConcurrencyAnnotation, on any trigger or on a Service or Function with asynchronous calls, is the most
// calls that are under way to each target at a time.
const ConcurrencyAnnotation = "rouse.dev/delivery-concurrency"

// A Destination is where events go.
type Destination struct {
	// An object that has an address, such as a Service, a Function or a Broker.
	Ref *Reference `json:"ref,omitempty"`
	// A URL. Beside ref, it is relative to that object's address.
	URI string `json:"uri,omitempty"`
	// Certificates in PEM that an https destination is checked against, in place of the system's.
	CACerts string `json:"CACerts,omitempty"`
	// Has no effect: Rouse sends no OIDC token.
	Audience string `json:"audience,omitempty"`
}

// A Reference names an object.
type Reference struct {
	// Its group and version, such as serving.knative.dev/v1.
	APIVersion string `json:"apiVersion,omitempty"`
	// Its kind, such as Service.
	Kind string `json:"kind,omitempty"`
	// Its name.
	Name string `json:"name,omitempty"`
	// Its namespace. The default is that of the object which refers to it.
	Namespace string `json:"namespace,omitempty"`
}

// The values of DeliverySpec.BackoffPolicy.
const (
	BackoffLinear      = "linear"
	BackoffExponential = "exponential"
)

// DeliverySpec says what happens when a call fails.
type DeliverySpec struct {
	// How many more calls follow a failed one. The default is 8.
	Retry *int32 `json:"retry,omitempty"`
	// exponential (the default) doubles the delay after each call, and linear keeps it.
	BackoffPolicy string `json:"backoffPolicy,omitempty"`
	// The first delay, as an ISO 8601 duration. The default is PT0.05S.
	BackoffDelay string `json:"backoffDelay,omitempty"`
	// How long one call may take, as an ISO 8601 duration. The default is the target's own timeout.
	Timeout string `json:"timeout,omitempty"`
	// Where an event goes when its calls have failed. Without one, or if that fails too, Rouse keeps it as a dead letter.
	DeadLetterSink *Destination `json:"deadLetterSink,omitempty"`
}

// The conditions of a trigger, beside Ready.
const (
	// ConditionResolved says that the targets, and all else that the spec names, exist.
	ConditionResolved servingv1.ConditionType = "Resolved"
	// ConditionReading says that what happens at the source from now on will be delivered.
	ConditionReading servingv1.ConditionType = "Reading"
)

// DeliveryStatus is the part of a status that every trigger has.
type DeliveryStatus struct {
	servingv1.Status `json:",inline"`

	// How many events wait at the source or are under way, over all targets.
	// +optional
	Lag int64 `json:"lag"`
	// The last failure of the source or of a call. It stays when the cause has gone.
	LastError string `json:"lastError,omitempty"`
	// When that was.
	LastErrorTime *metav1.Time `json:"lastErrorTime,omitempty"`
	// The address of the dead letter sink.
	DeadLetterSinkURI string `json:"deadLetterSinkUri,omitempty"`
}
