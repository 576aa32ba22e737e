package install

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// choices is how an installation departs from the Kustomize base. The zero value is that of an empty cluster.
type choices struct {
	image, serviceType, s3, nats string
	replicas                     map[string]int32 // by Deployment
	pullSecrets                  []string
	hasClaim                     bool // the store's claim exists, perhaps with a size or class of the operator's
	own                          ownStorage

	// The entries of each ConfigMap that flags govern. Those of config-domain are its catch-all keys.
	cluster, domains map[string]string
}

func (c choices) proxied() bool {
	return c.cluster[keyIngressClass] != "" || c.cluster[keyParentGateway] != ""
}

// with returns the choices after a run with the given flags.
func (c choices) with(o Options) (choices, error) {
	c.image, c.s3 = ptr.Deref(o.Image, c.image), ptr.Deref(o.S3, c.s3)
	if c.image == "" {
		return c, errors.New("the first install needs --image, such as --image registry.example.com/rouse:1.0; `make image` builds one")
	}
	if o.Replicas != nil {
		c.replicas = map[string]int32{controller: *o.Replicas, gateway: *o.Replicas}
	}
	if o.PullSecret != nil {
		if c.pullSecrets = nil; *o.PullSecret != "" {
			c.pullSecrets = []string{*o.PullSecret}
		}
	}
	if o.Domain != nil {
		// A key that stays keeps its value, which may ask for a wildcard certificate.
		if domain := strings.ToLower(*o.Domain); domain != "" {
			c.domains = map[string]string{domain: c.domains[domain]}
		} else {
			c.domains = nil
		}
	}
	earlier := c.cluster
	c.cluster = map[string]string{}
	for key, given := range o.clusterKeys() {
		if value := ptr.Deref(given, earlier[key]); value != "" {
			c.cluster[key] = value
		}
	}
	// Only a new Service gets a default: changing a load balancer's type gives up its address.
	if c.serviceType = ptr.Deref(o.ServiceType, c.serviceType); c.proxied() {
		c.serviceType = cmp.Or(c.serviceType, string(corev1.ServiceTypeClusterIP))
	}
	return c.withStorage(o)
}

// earlierChoices reads the choices from the objects themselves, so that those made with kubectl or Kustomize count too.
func (c *Cluster) earlierChoices(ctx context.Context) (choices, error) {
	earlier := choices{replicas: map[string]int32{}, cluster: map[string]string{}}
	for _, name := range []string{controller, gateway, store} {
		d, err := get[appsv1.Deployment](ctx, c.in("Deployment", Namespace), name)
		if err != nil {
			return earlier, err
		}
		if d != nil {
			earlier.readDeployment(d)
		}
	}
	service, serviceErr := get[corev1.Service](ctx, c.in("Service", Namespace), gateway)
	claim, claimErr := get[corev1.PersistentVolumeClaim](ctx, c.in("PersistentVolumeClaim", Namespace), store)
	cluster, clusterErr := get[corev1.ConfigMap](ctx, c.in("ConfigMap", Namespace), configCluster)
	domains, domainsErr := get[corev1.ConfigMap](ctx, c.in("ConfigMap", Namespace), configDomain)
	if service != nil {
		earlier.serviceType = string(service.Spec.Type)
	}
	earlier.hasClaim = claim != nil
	for key := range (Options{}).clusterKeys() {
		if cluster != nil && cluster.Data[key] != "" {
			earlier.cluster[key] = cluster.Data[key]
		}
	}
	if domains != nil {
		earlier.domains = catchAlls(domains.Data)
	}
	own, ownErr := c.readOwnStorage(ctx)
	earlier.own = own
	return earlier, cmp.Or(serviceErr, claimErr, clusterErr, domainsErr, ownErr)
}

func (c *choices) readDeployment(d *appsv1.Deployment) {
	pod := d.Spec.Template.Spec
	if c.pullSecrets == nil {
		for _, secret := range pod.ImagePullSecrets {
			c.pullSecrets = append(c.pullSecrets, secret.Name)
		}
	}
	// The store's count follows from where it keeps its files, and zero is a stop and not a choice.
	if n := ptr.Deref(d.Spec.Replicas, 0); n > 0 && d.Name != store {
		c.replicas[d.Name] = n
	}
	for _, container := range pod.Containers {
		if "rouse-"+container.Name != d.Name {
			continue
		}
		c.image = cmp.Or(c.image, container.Image)
		switch d.Name {
		case store:
			c.s3 = variable(container, bucketVariable)
		case controller:
			c.nats = variable(container, natsVariable)
		}
	}
}

func variable(container corev1.Container, name string) string {
	for _, v := range container.Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

// catchAlls returns the entries of config-domain that have no selector.
func catchAlls(data map[string]string) map[string]string {
	found := maps.Clone(data)
	maps.DeleteFunc(found, func(key, value string) bool {
		var entry struct {
			Selector map[string]string `json:"selector"`
		}
		return strings.HasPrefix(key, "_") || yaml.Unmarshal([]byte(value), &entry) != nil || len(entry.Selector) > 0
	})
	return found
}
