package serving

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
)

// madeOnDemand marks a claim that goes with its DomainMapping or HTTPTriggers. The operator's own claims stay.
const madeOnDemand = "rouse.dev/made-on-demand"

// claim reports whether a namespace holds a domain, and takes it if that is allowed.
func (c *Controllers) claim(ctx context.Context, namespace, domain string) (verdict, error) {
	claim, err := loop.Find[networking.ClusterDomainClaim](ctx, c.client, "", domain)
	switch {
	case err != nil:
		return fine, err
	case claim != nil && claim.Spec.Namespace != namespace:
		return failed("DomainAlreadyClaimed", "Another namespace holds the domain %s: delete its DomainMapping or HTTPTriggers, or the ClusterDomainClaim.", domain), nil
	case (claim == nil || claim.Labels[madeOnDemand] == "true") && c.reserved(domain, namespace):
		return hostReserved(domain), nil
	case claim != nil:
		return fine, nil
	case !c.Settings().Network.AutocreateClusterDomainClaims:
		return failed("DomainAlreadyClaimed", "No ClusterDomainClaim gives %s to this namespace: ask the operator to create one.", domain), nil
	}
	return fine, c.client.Create(ctx, &networking.ClusterDomainClaim{
		ObjectMeta: metav1.ObjectMeta{Name: domain, Labels: map[string]string{madeOnDemand: "true"}},
		Spec:       networking.ClusterDomainClaimSpec{Namespace: namespace},
	})
}

// reserved reports whether a host is, or is under, one that a Route of another namespace may come to have.
func (c *Controllers) reserved(host, namespace string) bool {
	anyones, ours := c.Settings().HostPatterns("*"), c.Settings().HostPatterns(namespace)
	for ; host != ""; _, host, _ = strings.Cut(host, ".") {
		if gateway.MatchHost(anyones, host) {
			return !gateway.MatchHost(ours, host)
		}
	}
	return false
}

func hostReserved(host string) verdict {
	return failed("HostReserved", "The host %s has the form of those of another namespace's services: choose another, or ask the operator for a ClusterDomainClaim.", host)
}

// releaseClaim is for a mapping that is gone. It needs no finalizer: every claim's event leads here
// too, those at a start included. With unmarked set it also takes a claim that Knative has made on demand.
func (c *mappingController) releaseClaim(ctx context.Context, key client.ObjectKey, unmarked bool) error {
	claim, err := loop.Find[networking.ClusterDomainClaim](ctx, c.client, "", key.Name)
	if claim == nil || claim.Spec.Namespace != key.Namespace || claim.Labels[madeOnDemand] != "true" && !unmarked {
		return err
	}
	var triggers functions.HTTPTriggerList
	if err := c.indexed(ctx, &triggers, key.Namespace, byDomain, key.Name); err != nil || len(triggers.Items) > 0 {
		return err
	}
	return client.IgnoreNotFound(c.client.Delete(ctx, claim, client.Preconditions{ResourceVersion: &claim.ResourceVersion}))
}

// claimants names the holder of a claim, and every mapping that wants its domain.
func (c *mappingController) claimants(ctx context.Context, obj client.Object) []reconcile.Request {
	claim := obj.(*networking.ClusterDomainClaim)
	requests := []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: claim.Spec.Namespace, Name: claim.Name}}}
	return append(requests, c.mappingsBy(ctx, metav1.NamespaceAll, byDomain, claim.Name)...)
}
