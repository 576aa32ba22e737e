package install

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/link"
)

// Warn tells of choices that are allowed, and unlikely to do what was meant.
func (p *Plan) Warn(ctx context.Context) {
	say := p.cluster.say
	for _, warning := range p.idleSettings {
		say("Warning: %s", warning)
	}
	for _, name := range p.chosen.pullSecrets {
		if _, err := p.cluster.in("Secret", Namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			say("Warning: there is no Secret %s yet; create it with `kubectl -n %s create secret docker-registry %[1]s ...`", name, Namespace)
		}
	}
	if _, err := p.cluster.in("Secret", Namespace).Get(ctx, "rouse-s3", metav1.GetOptions{}); err == nil && !p.Upgrades() && p.chosen.s3 == "" {
		say("Warning: there is a Secret rouse-s3, but no --s3; functions whose code is in a bucket need that flag")
	}
	if p.Upgrades() && p.earlier.s3 != p.chosen.s3 {
		say("Warning: functions' code is not copied from %s to %s; they cannot start instances until they are built again, and those with an uploaded source must be deployed again",
			cmp.Or(p.earlier.s3, "the claim "+store), cmp.Or(p.chosen.s3, "the claim "+store))
	}
	if _, err := p.cluster.in("Secret", Namespace).Get(ctx, link.StorageSecret, metav1.GetOptions{}); err == nil && !p.Upgrades() && p.chosen.nats == "" {
		say("Warning: there is a Secret %s, but no --nats; events that wait in your NATS cluster need that flag", link.StorageSecret)
	}
	if p.earlier.nats != p.chosen.nats && (p.earlier.nats != "" || p.earlier.own.servers != 0) {
		say("Warning: waiting events, dead letters, results and checkpoints are not copied from %s to %s; they stay there until you switch back",
			cmp.Or(p.earlier.nats, "the claims of "+events), cmp.Or(p.chosen.nats, events))
	}
	if p.chosen.proxied() && p.chosen.cluster[keyProxyPods] == "" {
		say("Warning: programs see the proxy as their client until you name its Pods with --proxy-pods, or its addresses in proxy-addresses of %s", configCluster)
	}
	if p.options.ServiceType == nil && p.earlier.serviceType != "" && p.earlier.proxied() != p.chosen.proxied() {
		switch internal := p.chosen.serviceType == string(corev1.ServiceTypeClusterIP); {
		case p.chosen.proxied() && !internal:
			say("Warning: the Service %s stays a %s, so clients can go around the proxy; --service-type ClusterIP closes it", gateway, p.chosen.serviceType)
		case !p.chosen.proxied() && internal:
			say("Warning: the Service %s stays a ClusterIP, with no proxy in front; --service-type LoadBalancer opens it", gateway)
		}
	}
}

// Advise tells what is left for the operator to do.
func (p *Plan) Advise(ctx context.Context) {
	// Of several catch-all keys, the first counts.
	domains := slices.Sorted(maps.Keys(p.chosen.domains))
	switch {
	case len(domains) == 0 || strings.HasPrefix(domains[0], "svc."):
		p.cluster.say("There is no default domain, so hosts are cluster-local; for public ones, run this command again with --domain apps.example.com")
	case domains[0] == "localhost":
	case p.chosen.proxied():
		p.cluster.say("Point DNS for *.%s at your proxy", domains[0])
	default:
		p.cluster.say("Point DNS for *.%s at %s", domains[0], p.cluster.gatewayAddress(ctx))
	}
	p.cluster.noteLeftovers(ctx)
}

func (c *Cluster) gatewayAddress(ctx context.Context) string {
	if service, _ := get[corev1.Service](ctx, c.in("Service", Namespace), gateway); service != nil {
		for _, address := range service.Status.LoadBalancer.Ingress {
			return cmp.Or(address.IP, address.Hostname)
		}
	}
	return "the gateway; `kubectl -n " + Namespace + " get service " + gateway + "` shows its address"
}
