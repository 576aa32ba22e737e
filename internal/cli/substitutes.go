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
	switch {
	case is("Function") && (kind.Group == "k8s.io" || kind.Group == functions.GroupName):
		return fmt.Errorf("the server has no Function in %s; write apiVersion: %s, and leave out spec.type, spec.topic and spec.schedule", kind.GroupVersion(), functions.GroupVersion)
	case kind.Group == "apps" || is("Deployment", "ReplicaSet", "DaemonSet", "ReplicationController"):
		return fmt.Errorf("the server runs no %s; put its Pod template into a Service of %s, or a Function's spec.deployment", kind.Kind, servingv1.GroupVersion)
	case is("Ingress", "HTTPRoute", "HTTPTrigger"):
		advice = "every service and function has a URL, and a DomainMapping (`rouse domain add`) gives it a host name of your own"
	case is("CronJob", "CronJobTrigger"):
		advice = "have the machine's cron run `rouse function call`, or request a service's URL"
	case is("Job"):
		advice = "make the work a function, and run it with `rouse function call`"
	case is("KafkaTrigger", "NATSTrigger", "KinesisTrigger"):
		advice = "run a consumer that posts each message to the function's URL"
	case is("ServiceMonitor", "PodMonitor"):
		advice = "scaling needs no Prometheus, so leave it out; `rouse autoscale create` scales a function, and `rouse function top` counts its calls"
	default:
		advice = "check the spelling, or apply its CustomResourceDefinition first"
	}
	return fmt.Errorf("the server has no kind %s in %s; %s", kind.Kind, kind.GroupVersion(), advice)
}
