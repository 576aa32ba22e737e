package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

// CronJobTrigger calls a function on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function-name`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type CronJobTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// When to call which function.
	Spec CronJobTriggerSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status eventingv1.DeliveryStatus `json:"status,omitempty,omitzero"`
}

// DeliveryStatus returns the status.
func (t *CronJobTrigger) DeliveryStatus() *eventingv1.DeliveryStatus { return &t.Status }

// CronJobTriggerList is a list of CronJobTriggers.
//
// +kubebuilder:object:root=true
type CronJobTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CronJobTrigger `json:"items"`
}

// CronJobTriggerSpec says when to call which function.
type CronJobTriggerSpec struct {
	// A Function of the same namespace.
	FunctionName string `json:"function-name,omitempty"`
	// Five cron fields, six with seconds first, or a descriptor such as @hourly.
	Schedule string `json:"schedule,omitempty"`
	// The schedule's time zone, such as Europe/Paris. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Any JSON value. With one the call is a POST, and without one a GET.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Payload *runtime.RawExtension `json:"payload,omitempty"`
	// What a tick does while an earlier call is under way: Allow (the default) calls at once, Queue waits its turn, and Skip is left out.
	Overlap string `json:"overlap,omitempty"`
	// Which ticks are made up for after the platform was down: All (the default), Latest or None.
	Missed string `json:"missed,omitempty"`
	// What happens when a call fails.
	Delivery *eventingv1.DeliverySpec `json:"delivery,omitempty"`
}
