package ingress

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/settings"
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

// dropExpired removes the Secrets of hosts that have gone, once their certificates are of no more use.
func (c *Controller) dropExpired(ctx context.Context) error {
	var secrets corev1.SecretList
	err := c.client.List(ctx, &secrets, client.InNamespace(settings.Namespace), client.MatchingLabels{kube.ManagedLabel: kube.Managed})
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		cert, unreadable := certs.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if unreadable != nil || len(cert.Leaf.DNSNames) != 1 || secret.Name != issuedName(cert.Leaf.DNSNames[0]) || time.Now().Before(cert.Leaf.NotAfter) {
			continue
		}
		if ordered, _ := c.Ordered(cert.Leaf.DNSNames[0]); !ordered {
			err = errors.Join(err, client.IgnoreNotFound(c.client.Delete(ctx, secret)))
		}
	}
	return err
}
