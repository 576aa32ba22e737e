package serving

import (
	"context"
	"crypto/tls"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
)

// gatewayPatience is how long a reconcile waits for the gateways, and then until it looks again.
const gatewayPatience = time.Second

// Gateways are those in other processes, which get a copy of the table and of the pools.
type Gateways interface {
	// RevisionChanged may be called under a pool's lock.
	RevisionChanged(pool.Key)
	// SetHosts follows each change to the table. The hosts named in secure may have a certificate, and
	// own is theirs if not nil.
	SetHosts(owner string, hosts []gateway.Host, secure []string, own *tls.Certificate)
	// Await returns nil once all of them hold what has been said, or else what is missing when ctx ends.
	Await(context.Context) error
	// Ordered reports whether another program is to issue a host's certificate, and why it has failed to.
	Ordered(host string) (bool, error)
}

// inProcess stands for the gateway that reads the table and the pools themselves.
type inProcess struct{}

func (inProcess) RevisionChanged(pool.Key)                                    {}
func (inProcess) SetHosts(string, []gateway.Host, []string, *tls.Certificate) {}
func (inProcess) Await(context.Context) error                                 { return nil }
func (inProcess) Ordered(string) (bool, error)                                { return false, nil }

// confirm comes before a change of status, and takes back IngressReady unless every gateway serves
// what it says. It reports whether they do. A status that stands is left alone, so that a new leader
// changes nothing while the gateways find it.
func (c *Controllers) confirm(ctx context.Context, status, stored *servingv1.Status, summarize func()) bool {
	if status.Condition(servingv1.ConditionIngressReady).Reason == "IngressNotConfigured" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	err := c.Gateways.Await(ctx)
	if err != nil && isTrue(status, servingv1.ConditionIngressReady) {
		// From the stored conditions, so that a further wait does not move their times.
		wanted := status.Conditions
		status.Conditions = slices.Clone(stored.Conditions)
		for _, condition := range wanted {
			if condition.Type != servingv1.ConditionReady && condition.Type != servingv1.ConditionIngressReady {
				status.Set(condition)
			}
		}
		status.Set(unknown("GatewayNotReady", "%s", sentence(err)).as(servingv1.ConditionIngressReady))
		summarize()
	}
	return err == nil
}

// corePorts are those of a Route's core Service. On one machine the gateway answers on every port, but
// a cluster forwards only these: so a function has Kubeless's too.
func (c *Controllers) corePorts(route *servingv1.Route) []corev1.ServicePort {
	numbers := []int32{80}
	if c.Settings().Cluster != nil && route.Labels[functions.CreatedByLabel] == functions.CreatedBy {
		numbers = append(numbers, 8080)
		if own, err := strconv.ParseUint(route.Annotations[functions.ServicePortAnnotation], 10, 16); err == nil && own > 0 && !slices.Contains(numbers, int32(own)) {
			numbers = append(numbers, int32(own))
		}
	}
	ports := make([]corev1.ServicePort, len(numbers))
	for i, number := range numbers {
		ports[i] = corev1.ServicePort{Name: "http-" + strconv.Itoa(int(number)), Protocol: corev1.ProtocolTCP, Port: number, TargetPort: intstr.FromInt32(number)}
	}
	ports[0].Name = "http"
	return ports
}

// The finalizers that Knative's controller leaves on what it has stored.
const routeFinalizer, mappingFinalizer = "routes.serving.knative.dev", "domainmappings.serving.knative.dev"
