package settings

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// ClusterConfigMaps are those that have an effect only on Kubernetes.
var ClusterConfigMaps = []string{"config-certmanager", "config-cluster"}

// Cluster holds the settings that only Kubernetes has a use for.
type Cluster struct {
	// Domain is the cluster's own, as a rule cluster.local.
	Domain string

	// IngressClass and Parent, where not empty, have each public host get an Ingress and an HTTPRoute.
	IngressClass string
	Parent       struct{ Namespace, Name string }
	// The proxies whose forwarded headers are believed. ProxyPods is nil for none.
	ProxyNamespace string
	ProxyPods      labels.Selector
	ProxyAddresses []netip.Prefix
	// The ports at which the world reaches the gateways, for URLs.
	HTTPPort, HTTPSPort int

	// InternalTLS has gateways and sidecars speak mutual TLS.
	InternalTLS bool

	// Issuer is cert-manager's, and has no name unless certificates are to be ordered.
	Issuer Issuer

	// RegistryRoots is nil if only the public authorities vouch for registries.
	RegistryRoots *x509.CertPool
	// Unresolved are the registries whose tags are left to the nodes.
	Unresolved    []string
	RuntimeMirror string
	Sidecar       corev1.ResourceRequirements

	runtimeClasses map[string]selected
}

// Issuer is cert-manager's issuerRef.
type Issuer struct {
	Name  string `json:"name"`
	Kind  string `json:"kind,omitempty"`
	Group string `json:"group,omitempty"`
}

// ForCluster returns the settings of a cluster without ConfigMaps. As in Knative, its hosts are private.
func ForCluster(domain string) *Settings {
	s := Default("svc." + domain)
	s.Cluster = &Cluster{
		Domain: domain, HTTPPort: 80, HTTPSPort: 443, Unresolved: []string{"kind.local", "ko.local", "dev.local"},
		Sidecar: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("25m"), corev1.ResourceMemory: resource.MustParse("16Mi")},
			Limits:   corev1.ResourceList{},
		},
	}
	return s
}

// keys returns setters by ConfigMap.
func (c *Cluster) keys() map[string]map[string]setter {
	deployment := map[string]setter{
		"registries-skipping-tag-resolving": func(value string) error {
			c.Unresolved = listOf(value)
			return nil
		},
		"runtime-class-name": c.setRuntimeClasses,
	}
	addResourceKeys(deployment, "queue-sidecar-", c.Sidecar.Requests, c.Sidecar.Limits)
	return map[string]map[string]setter{
		"config-deployment":  deployment,
		"config-network":     {"system-internal-tls": unlessEmpty(choice(&c.InternalTLS, map[string]bool{"Enabled": true, "Disabled": false}))},
		"config-certmanager": {"issuerRef": unlessEmpty(c.setIssuer), "clusterLocalIssuerRef": nil, "systemInternalIssuerRef": nil},
		"config-cluster": {
			"ingress-class":   unlessEmpty(c.setIngressClass),
			"parent-gateway":  unlessEmpty(c.setParent),
			"proxy-pods":      unlessEmpty(c.setProxyPods),
			"proxy-addresses": c.setProxyAddresses,
			"http-port":       integer(&c.HTTPPort, 1, 65535),
			"https-port":      integer(&c.HTTPSPort, 1, 65535),
			"registry-ca":     unlessEmpty(c.setRegistryRoots),
			"runtime-mirror":  c.setRuntimeMirror,
		},
	}
}

func (c *Cluster) setIssuer(value string) error {
	if yaml.UnmarshalStrict([]byte(value), &c.Issuer) != nil || c.Issuer.Name == "" {
		return errors.New(`must be YAML such as "{kind: ClusterIssuer, name: letsencrypt}"`)
	}
	return nil
}

func (c *Cluster) setIngressClass(value string) error {
	if c.IngressClass = value; len(validation.IsDNS1123Subdomain(value)) > 0 {
		return errors.New("must be the name of an IngressClass, such as traefik")
	}
	return nil
}

func (c *Cluster) setParent(value string) error {
	c.Parent.Namespace, c.Parent.Name, _ = strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(c.Parent.Namespace))+len(validation.IsDNS1123Subdomain(c.Parent.Name)) > 0 {
		return errors.New("must name a Gateway as NAMESPACE/NAME")
	}
	return nil
}

func (c *Cluster) setProxyPods(value string) (err error) {
	namespace, selector, found := strings.Cut(value, "/")
	c.ProxyNamespace = namespace
	if c.ProxyPods, err = labels.Parse(selector); err != nil || !found || c.ProxyPods.Empty() || len(validation.IsDNS1123Label(namespace)) > 0 {
		return errors.New("must be NAMESPACE/SELECTOR, such as traefik/app.kubernetes.io/name=traefik")
	}
	return nil
}

func (c *Cluster) setProxyAddresses(value string) error {
	for _, text := range listOf(value) {
		if address, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprintf("%s/%d", address, address.BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return errors.New("must list addresses or ranges, such as 10.0.0.7, 10.1.0.0/16")
		}
		c.ProxyAddresses = append(c.ProxyAddresses, prefix)
	}
	return nil
}

func (c *Cluster) setRegistryRoots(value string) (err error) {
	if c.RegistryRoots, err = x509.SystemCertPool(); err != nil {
		return fmt.Errorf("cannot join the public authorities: %w", err)
	}
	if !c.RegistryRoots.AppendCertsFromPEM([]byte(value)) {
		return errors.New("must hold certificates in PEM")
	}
	return nil
}

func (c *Cluster) setRuntimeMirror(value string) error {
	if c.RuntimeMirror = strings.TrimSuffix(value, "/"); strings.Contains(value, "://") || strings.ContainsAny(value, " \t\n@") {
		return errors.New("must be a registry and perhaps a path, such as registry.example.com/mirror, with no scheme")
	}
	return nil
}

type selected struct {
	Selector map[string]string `json:"selector"`
}

func (c *Cluster) setRuntimeClasses(value string) error {
	err := yaml.UnmarshalStrict([]byte(value), &c.runtimeClasses)
	for name := range c.runtimeClasses {
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return errors.New(`must be YAML such as "{gvisor: {}, kata: {selector: {trusted: 'no'}}}"`)
	}
	return nil
}

// RuntimeClass returns that of a Pod which names none, or nil. The most specific selector wins, and then the first name.
func (c *Cluster) RuntimeClass(podLabels map[string]string) *string {
	best, terms := "", -1
	for _, name := range slices.Sorted(maps.Keys(c.runtimeClasses)) {
		if selector := c.runtimeClasses[name].Selector; len(selector) > terms && labels.ValidatedSetSelector(selector).Matches(labels.Set(podLabels)) {
			best, terms = name, len(selector)
		}
	}
	if best == "" {
		return nil
	}
	return &best
}

// LocalSuffix is what the names of services end in inside the cluster, or among the instances of one machine.
func (s *Settings) LocalSuffix() string {
	if s.Cluster != nil {
		return ".svc." + s.Cluster.Domain
	}
	return ".svc.cluster.local"
}

// IsProxy reports whether a Pod's forwarded headers are believed.
func (c *Cluster) IsProxy(namespace string, podLabels map[string]string) bool {
	return c.ProxyPods != nil && namespace == c.ProxyNamespace && c.ProxyPods.Matches(labels.Set(podLabels))
}
