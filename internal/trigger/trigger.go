// Package trigger is what a kind of trigger must say of itself, so that admission checks it and the
// controller runs it. Each kind is a package below this one, and package kinds lists them.
package trigger

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/delivery"
)

// An Object is a trigger of any kind.
type Object interface {
	client.Object
	DeliveryStatus() *eventingv1.DeliveryStatus
}

// A Kind describes one. Its functions get objects of that kind alone.
type Kind struct {
	// Object is an empty one.
	Object Object
	// Check judges a spec by itself. An error names the field, and says what to write.
	Check func(Object) (warnings []string, err error)
	// Plan returns the feeds of an object that has passed Check. It may set the fields of the status that
	// are the kind's own, and must not wait for a network. An error goes into the status and stops the feeds.
	Plan func(Object, Env) ([]delivery.Feed, error)
	// Function, if not nil, returns the one Function with which an object is deleted.
	Function func(Object) string
}

// An Env is the namespace of one trigger. Plan is called again whenever something that it has asked for changes.
type Env interface {
	// Function returns the target of one. If that is missing the status says so, and events wait for it.
	Function(name string) delivery.Target
	// Functions returns the targets of those that match, by name.
	Functions(selector metav1.LabelSelector) (map[string]delivery.Target, error)
	// Resolve finds the target of a field's destination. If that is one of Rouse's own and missing,
	// it is as with Function, and exists is false.
	Resolve(field string, to eventingv1.Destination) (target delivery.Target, exists bool, err error)
	// Policy joins delivery options, which may be nil, with the trigger's annotation. Without that, the
	// concurrency is the given one.
	Policy(spec *eventingv1.DeliverySpec, concurrency int) (delivery.Policy, error)
	// Secret returns the data of one.
	Secret(name string) (map[string][]byte, error)
	// Broker returns one that exists. If it is not ready, the status says so.
	Broker(name string) (*eventingv1.Broker, error)
}
