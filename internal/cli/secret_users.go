package cli

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/workload"
)

// warnOfUsers names what still refers to a deleted Secret, since that fails only at its next start.
// It is advice, so a list that cannot be read is passed over.
func (c *client) warnOfUsers(ctx context.Context, namespace, secret string) {
	if services, err := c.services(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, svc := range services.Items {
			if slices.Contains(workload.References(&svc.Spec.Template.Spec), workload.Reference{Kind: workload.SecretKind, Name: secret}) {
				c.say("Warning: service %s refers to secret %s, and may not start without it", svc.Name, secret)
			}
		}
	}
	hosts, _ := c.domainsOfSecret(ctx, namespace, secret)
	for _, host := range hosts {
		c.say("Warning: domain %s has its certificate from secret %s, and loses it when the server restarts", host, secret)
	}
}

func (c *client) domainsOfSecret(ctx context.Context, namespace, secret string) (hosts []string, err error) {
	domains, err := c.domains(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, domain := range domains.Items {
		if tls := domain.Spec.TLS; tls != nil && tls.SecretName == secret {
			hosts = append(hosts, domain.Name)
		}
	}
	return hosts, nil
}
