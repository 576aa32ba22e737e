package cli

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// substitute says what to do about a kind that the server does not have.
func substitute(kind schema.GroupVersionKind) error {
	is := func(kinds ...string) bool { return slices.Contains(kinds, kind.Kind) }
	var advice string
	switch known := kindCalled(kind.Kind); {
	case is("Function") && (kind.Group == "k8s.io" || kind.Group == functions.GroupName):
		return fmt.Errorf("the server has no Function in %s; write apiVersion: %s, and leave out spec.type, spec.topic and spec.schedule", kind.GroupVersion(), functions.GroupVersion)
	case kind.Group == "apps" || is("Deployment", "ReplicaSet", "DaemonSet", "ReplicationController"):
		return fmt.Errorf("the server runs no %s; put its Pod template into a Service of %s, or a Function's spec.deployment", kind.Kind, servingv1.GroupVersion)
	case is("Ingress", "HTTPRoute"):
		advice = "every service and function has a URL; `rouse domain add` gives it a host name of your own, and `rouse trigger http create` gives a function a host and a path"
	case is("CronJob"):
		advice = "make the work a function, and schedule it with `rouse trigger cronjob create`"
	case is("Job"):
		advice = "make the work a function, and run it with `rouse function call`"
	case known != nil && is(known.Kind) && known.GroupVersionKind == kind:
		advice = "upgrade Rouse there"
	case known != nil && is(known.Kind):
		advice = "write apiVersion: " + known.GroupVersion().String()
	case is("KafkaSource"):
		advice = "a KafkaTrigger (`rouse trigger kafka create`) delivers a topic to functions"
	case is("Channel", "InMemoryChannel", "Subscription"):
		advice = "a Broker stores events, and each of its Triggers delivers them to a subscriber"
	case is("ServiceMonitor", "PodMonitor"):
		advice = "scaling needs no Prometheus, so leave it out; `rouse autoscale create` scales a function, and `rouse function top` counts its calls"
	default:
		advice = "check the spelling, or apply its CustomResourceDefinition first"
	}
	return fmt.Errorf("the server has no kind %s in %s; %s", kind.Kind, kind.GroupVersion(), advice)
}
