// Package install puts the platform on a Kubernetes cluster, upgrades it, and takes it off again.
package install

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/settings"
)

// Options are the flags of one run. Nil keeps the earlier choice, and an empty string takes it back.
type Options struct {
	Image, ServiceType, PullSecret, S3, NATS, Domain *string
	Replicas, EventReplicas                          *int32

	IngressClass, ParentGateway, ProxyPods, RuntimeMirror *string
}

// The keys of config-cluster that have a flag, which is of the same name.
const (
	keyIngressClass  = "ingress-class"
	keyParentGateway = "parent-gateway"
	keyProxyPods     = "proxy-pods"
	keyRuntimeMirror = "runtime-mirror"
)

func (o Options) clusterKeys() map[string]*string {
	return map[string]*string{
		keyIngressClass: o.IngressClass, keyParentGateway: o.ParentGateway, keyProxyPods: o.ProxyPods, keyRuntimeMirror: o.RuntimeMirror,
	}
}

// Validate returns all that is wrong with the flags.
func (o Options) Validate() error {
	var errs []error
	for _, f := range []struct {
		flag      string
		value     *string
		removable bool
		valid     func(string) bool
		want      string
	}{
		{"image", o.Image, false, isImage, "an image such as registry.example.com/rouse:1.0"},
		{"service-type", o.ServiceType, false, isServiceType, "LoadBalancer, NodePort or ClusterIP"},
		{"pull-secret", o.PullSecret, true, isName, "the name of a Secret in " + Namespace},
		{"s3", o.S3, true, bucketURL.MatchString, "s3://BUCKET or s3://BUCKET/PREFIX"},
		{"domain", o.Domain, true, isDomain, "a domain such as apps.example.com, with no scheme, port or wildcard"},
		{keyIngressClass, o.IngressClass, true, isName, "the name of an IngressClass, such as traefik"},
		{keyParentGateway, o.ParentGateway, true, inNamespace(isName), "a Gateway as NAMESPACE/NAME"},
		{keyProxyPods, o.ProxyPods, true, inNamespace(isSelector), "NAMESPACE/SELECTOR, such as traefik/app.kubernetes.io/name=traefik"},
		{keyRuntimeMirror, o.RuntimeMirror, true, isMirror, "REGISTRY/PREFIX, such as registry.example.com/mirror, with no scheme or tag"},
	} {
		if f.value != nil && (*f.value != "" || !f.removable) && !f.valid(*f.value) {
			errs = append(errs, fmt.Errorf("--%s cannot be %q; give %s", f.flag, *f.value, f.want))
		}
	}
	// The value is not quoted, as it may have a password.
	if o.NATS != nil && *o.NATS != "" && !natsURLs.MatchString(*o.NATS) {
		errs = append(errs, fmt.Errorf("--nats takes nats://HOST:PORT or tls://HOST:PORT, or several with commas between; credentials go in the Secret %s", link.StorageSecret))
	}
	if n := o.EventReplicas; n != nil && *n != 1 && *n != 3 {
		errs = append(errs, fmt.Errorf("--event-replicas cannot be %d; give 1, or 3 to outlast the loss of a node", *n))
	}
	if o.Replicas != nil && *o.Replicas < 1 {
		errs = append(errs, fmt.Errorf("--replicas cannot be %d; give 1, or more to outlast the loss of a node", *o.Replicas))
	}
	return errors.Join(errs...)
}

var bucketURL = regexp.MustCompile(`^s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[^\s?#$]*)?$`)

const natsURL = `(nats|tls)://([\w.-]+|\[[[:xdigit:]:.]+\])(:\d{1,5})?`

var natsURLs = regexp.MustCompile("^" + natsURL + "(," + natsURL + ")*$")

func isName(s string) bool   { return len(validation.IsDNS1123Subdomain(s)) == 0 }
func isDomain(s string) bool { return settings.CheckDomain(s) == nil }

func isServiceType(s string) bool {
	return slices.Contains([]string{"LoadBalancer", "NodePort", "ClusterIP"}, s)
}

func isImage(s string) bool {
	_, err := name.ParseReference(s)
	return err == nil && !strings.Contains(s, "//") && !strings.HasSuffix(s, ":")
}

func isMirror(s string) bool {
	_, err := name.NewRepository(s + "/runtime")
	return err == nil && !strings.Contains(s+"/", "//")
}

// isSelector refuses the empty selector, which would have every Pod of a namespace believed.
func isSelector(s string) bool {
	selector, err := labels.Parse(s)
	return err == nil && !selector.Empty()
}

func inNamespace(valid func(string) bool) func(string) bool {
	return func(s string) bool {
		namespace, rest, _ := strings.Cut(s, "/")
		return len(validation.IsDNS1123Label(namespace)) == 0 && valid(rest)
	}
}
