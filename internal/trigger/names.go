package trigger

import (
	"strings"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// Origin returns the source attribute for the events of a trigger of Kubeless's API. resource is the plural
// of its kind.
func Origin(trigger Object, resource string) string {
	return "/apis/" + functions.GroupVersion.String() + "/namespaces/" + trigger.GetNamespace() + "/" + resource + "/" + trigger.GetName()
}

// Group returns the name under which Kubeless reads a topic for a function, so that its offsets carry over.
func Group(trigger Object, function, topic string) string {
	return strings.Join([]string{trigger.GetNamespace(), trigger.GetName(), function, topic}, "_")
}

// IsInheritedFinalizer reports whether a finalizer is one that Kubeless's or Knative's controllers put on
// triggers, Brokers and sources, and that nothing would take off here.
func IsInheritedFinalizer(name string) bool {
	return strings.HasPrefix(name, "kubeless.io/") || strings.HasSuffix(name, ".eventing.knative.dev") || strings.HasSuffix(name, ".sources.knative.dev")
}
