package ingress

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rouse.dev/rouse/internal/backend/kube"
)

// issuedName is that of the Secret that cert-manager writes. Like any TLS Secret of its namespace it
// is offered to the hosts that it covers. It outlives the host, which spares an authority's rate limit.
func issuedName(host string) string { return "rouse-tls-" + digest(host) }

// order keeps a host's Certificate, unless one of the operator's covers the host.
func (c *Controller) order(ctx context.Context, name string, h host) error {
	var spec object
	if ordered, _ := c.Ordered(name); ordered && (!c.Certificates.State(name).Ready || c.hasSecret(ctx, issuedName(name))) {
		issuer := c.Settings().Cluster.Issuer
		spec = object{
			"secretName": issuedName(name), "dnsNames": []any{name},
			"secretTemplate": object{"labels": object{kube.ManagedLabel: kube.Managed}},
			"issuerRef":      object{"name": issuer.Name, "kind": cmp.Or(issuer.Kind, "Issuer"), "group": cmp.Or(issuer.Group, certificateKind.Group)},
		}
	}
	stored, err := c.keep(ctx, certificateKind, name, spec)
	var cause string
	if errors.Is(err, errNoKind) {
		cause = "cert-manager is not installed"
	} else if err == nil && stored != nil {
		cause, err = failureOf(stored), c.watch(ctx, challengeKind)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failures[name] != cause && h.owner != "" {
		c.OrderChanged(h.owner)
	}
	if c.failures[name] = cause; cause == "" {
		delete(c.failures, name)
	}
	return err
}

// failureOf is empty unless cert-manager has given up until its next try.
func failureOf(certificate *unstructured.Unstructured) string {
	conditions, _, _ := unstructured.NestedSlice(certificate.Object, "status", "conditions")
	for _, entry := range conditions {
		if condition, _ := entry.(object); condition["type"] == "Issuing" && condition["status"] == "False" {
			message, _ := condition["message"].(string)
			return message
		}
	}
	return ""
}

// readChallenges has the gateways answer for cert-manager's solver, to which no Ingress may lead.
func (c *Controller) readChallenges() {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(challengeKind.GroupVersion().WithKind(challengeKind.Kind + "List"))
	if c.cache.List(context.Background(), list) != nil {
		return
	}
	answers := map[string]string{}
	for _, challenge := range list.Items {
		field := func(name string) string {
			value, _, _ := unstructured.NestedString(challenge.Object, "spec", name)
			return value
		}
		if field("type") == "HTTP-01" {
			answers[field("dnsName")+"/"+field("token")] = field("key")
		}
	}
	c.Challenges(answers)
}
