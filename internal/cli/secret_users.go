package cli

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/workload"
)

// warnOfUsers names what still refers to a deleted Secret, since that fails only at its next start.
// It is advice, so a list that cannot be read is no error.
func (c *client) warnOfUsers(ctx context.Context, namespace, secret string) {
	if services, err := c.services(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, svc := range services.Items {
			if slices.Contains(workload.References(&svc.Spec.Template.Spec), workload.Reference{Kind: workload.SecretKind, Name: secret}) {
				c.say("Warning: service %s refers to secret %s, and may not start without it", svc.Name, secret)
			}
		}
	}
	for _, host := range c.domainsOfSecret(ctx, namespace, secret) {
		c.say("Warning: domain %s has its certificate from secret %s, and loses it when the server restarts", host, secret)
	}
	triggers, _ := c.triggersThat(ctx, namespace, func(t *triggerView) bool {
		return slices.Contains([]string{t.Spec.Secret, t.Spec.TLSSecret, t.Spec.AuthSecret}, secret)
	})
	for _, t := range triggers {
		c.say("Warning: %s refers to secret %s, and is not ready without it", t, secret)
	}
}

func (c *client) domainsOfSecret(ctx context.Context, namespace, secret string) (hosts []string) {
	domains, err := c.domains(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		c.say("Warning: cannot tell which domains use secret %s: %v", secret, err)
		return nil
	}
	for _, domain := range domains.Items {
		if tls := domain.Spec.TLS; tls != nil && tls.SecretName == secret {
			hosts = append(hosts, domain.Name)
		}
	}
	return hosts
}
