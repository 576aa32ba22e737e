package serving

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
)

// gatewayPatience is how long a reconcile waits for the gateways, and then until it looks again.
const gatewayPatience = time.Second

// ingressNotConfigured is the reason of IngressReady while there is nothing for the gateways to serve.
const ingressNotConfigured = "IngressNotConfigured"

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

// awaitGateways is fine once every gateway holds what has been said, and waits gatewayPatience at most.
func (c *Controllers) awaitGateways(ctx context.Context) verdict {
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	if err := c.Gateways.Await(ctx); err != nil {
		return unknown("GatewayNotReady", "%s", sentence(err))
	}
	return fine
}

// confirm comes before a change of status, and takes back IngressReady unless every gateway serves
// what it says. It reports whether they do. A status that stands is left alone, so that a new leader
// changes nothing while the gateways find it.
func (c *Controllers) confirm(ctx context.Context, status, stored *servingv1.Status, summarize func()) bool {
	if status.Condition(servingv1.ConditionIngressReady).Reason == ingressNotConfigured {
		return true
	}
	served := c.awaitGateways(ctx)
	if served != fine && isTrue(status, servingv1.ConditionIngressReady) {
		// From the stored conditions, so that a further wait does not move their times.
		wanted := status.Conditions
		status.Conditions = slices.Clone(stored.Conditions)
		for _, condition := range wanted {
			if condition.Type != servingv1.ConditionReady && condition.Type != servingv1.ConditionIngressReady {
				status.Set(condition)
			}
		}
		status.Set(served.as(servingv1.ConditionIngressReady))
		summarize()
	}
	return served == fine
}
