package admission

import (
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/workload"
)

const podFields = "containers volumes serviceAccountName imagePullSecrets enableServiceLinks automountServiceAccountToken"

var podGates = gates{
	"initContainers":            settings.InitContainers,
	"securityContext":           settings.PodSecurityContext,
	"affinity":                  settings.Affinity,
	"topologySpreadConstraints": settings.TopologySpreadConstraints,
	"nodeSelector":              settings.NodeSelector,
	"tolerations":               settings.Tolerations,
	"priorityClassName":         settings.PriorityClassName,
	"schedulerName":             settings.SchedulerName,
	"runtimeClassName":          settings.RuntimeClassName,
	"hostAliases":               settings.HostAliases,
	"dnsPolicy":                 settings.DNSPolicy,
	"dnsConfig":                 settings.DNSConfig,
	"hostIPC":                   settings.HostIPC,
	"hostPID":                   settings.HostPID,
	"hostNetwork":               settings.HostNetwork,
	"shareProcessNamespace":     settings.ShareProcessNamespace,
}

func (c *checker) revisionSpec(path *field.Path, spec *servingv1.RevisionSpec) {
	d := &c.settings.Defaults
	inRange(c, path.Child("timeoutSeconds"), spec.TimeoutSeconds, 0, d.MaxTimeoutSeconds)
	var lowest int64
	if !d.AllowZeroContainerConcurrency {
		lowest = 1
	}
	inRange(c, path.Child("containerConcurrency"), spec.ContainerConcurrency, lowest, d.MaxContainerConcurrency)

	pod := spec.PodSpec
	if same(pod.SecurityContext, &corev1.PodSecurityContext{}) {
		// Charts often render an empty one, which asks for nothing.
		pod.SecurityContext = nil
	}
	c.only(path, &pod, podFields, podGates)
	c.optional(path.Child("serviceAccountName"), pod.ServiceAccountName, validation.IsDNS1123Subdomain)
	c.optional(path.Child("runtimeClassName"), ptr.Deref(pod.RuntimeClassName, ""), validation.IsDNS1123Subdomain)
	if mount := pod.AutomountServiceAccountToken; mount != nil && *mount {
		c.invalid(path.Child("automountServiceAccountToken"), true, "may only be false")
	}
	for i, secret := range pod.ImagePullSecrets {
		c.objectName(path.Child("imagePullSecrets").Index(i).Child("name"), secret.Name)
	}
	c.labelSet(path.Child("nodeSelector"), pod.NodeSelector)
	c.podSecurity(path.Child("securityContext"), pod.SecurityContext)
	c.nameResolution(path, &pod)
	c.containers(path, spec)
	c.volumes(path, spec)
}

func (c *checker) podSecurity(path *field.Path, sc *corev1.PodSecurityContext) {
	if sc == nil {
		return
	}
	c.only(path, sc, "runAsUser runAsGroup runAsNonRoot fsGroup supplementalGroups seccompProfile", nil)
	c.id(path.Child("runAsUser"), sc.RunAsUser)
	c.id(path.Child("runAsGroup"), sc.RunAsGroup)
	c.id(path.Child("fsGroup"), sc.FSGroup)
	for i, group := range sc.SupplementalGroups {
		c.id(path.Child("supplementalGroups").Index(i), &group)
	}
	c.seccomp(path.Child("seccompProfile"), sc.SeccompProfile)
}

func (c *checker) containerSecurity(path *field.Path, sc *corev1.SecurityContext) {
	if sc == nil {
		return
	}
	c.only(path, sc, "runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile capabilities privileged", nil)
	c.id(path.Child("runAsUser"), sc.RunAsUser)
	c.id(path.Child("runAsGroup"), sc.RunAsGroup)
	c.seccomp(path.Child("seccompProfile"), sc.SeccompProfile)
	if sc.Privileged != nil && *sc.Privileged {
		c.invalid(path.Child("privileged"), true, "may only be false")
	}
	if c.settings.Cluster == nil && ptr.Deref(sc.AllowPrivilegeEscalation, false) {
		c.gate(path.Child("allowPrivilegeEscalation"), settings.Unconfined)
	}
	if caps := sc.Capabilities; caps != nil && len(caps.Add) > 0 {
		hardened := c.settings.Features.SecurePodDefaults != settings.HardeningOff
		if !hardened || !slices.Equal(caps.Add, []corev1.Capability{workload.BindLowPorts}) {
			c.gate(path.Child("capabilities", "add"), settings.AddCapabilities)
		}
	}
}

// id checks a user or group ID.
func (c *checker) id(path *field.Path, id *int64) { inRange(c, path, id, 0, math.MaxInt32) }

func (c *checker) seccomp(path *field.Path, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	if profile.Type == "" {
		c.missing(path.Child("type"), "")
	}
	among(c, path.Child("type"), profile.Type, "RuntimeDefault", "Localhost", "Unconfined")
	switch {
	case c.settings.Cluster != nil:
	case profile.Type == corev1.SeccompProfileTypeUnconfined:
		c.gate(path, settings.Unconfined)
	case profile.Type == corev1.SeccompProfileTypeLocalhost:
		c.invalid(path.Child("type"), profile.Type, "one machine has no profiles but the default; use RuntimeDefault")
	case profile.LocalhostProfile != nil:
		c.forbidden(path.Child("localhostProfile"), "it is for the type Localhost")
	}
}

func (c *checker) nameResolution(path *field.Path, pod *corev1.PodSpec) {
	for i, alias := range pod.HostAliases {
		path := path.Child("hostAliases").Index(i)
		c.required(path.Child("ip"), alias.IP, isIP)
		for j, host := range alias.Hostnames {
			c.syntax(path.Child("hostnames").Index(j), host, validation.IsDNS1123Subdomain)
		}
	}
	among(c, path.Child("dnsPolicy"), pod.DNSPolicy, "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")

	path, dns := path.Child("dnsConfig"), pod.DNSConfig
	setDefault(&dns, corev1.PodDNSConfig{})
	if pod.DNSPolicy == corev1.DNSNone && len(dns.Nameservers) == 0 {
		c.missing(path.Child("nameservers"), "dnsPolicy None needs at least one")
	}
	if len(dns.Nameservers) > 3 {
		c.invalid(path.Child("nameservers"), dns.Nameservers, "resolvers read at most 3")
	}
	for i, server := range dns.Nameservers {
		c.syntax(path.Child("nameservers").Index(i), server, isIP)
	}
	for i, domain := range dns.Searches {
		c.syntax(path.Child("searches").Index(i), domain, isWord)
	}
	for i, option := range dns.Options {
		c.required(path.Child("options").Index(i).Child("name"), option.Name, isWord)
		if option.Value != nil {
			c.optional(path.Child("options").Index(i).Child("value"), *option.Value, isWord)
		}
	}
}

func isIP(value string) []string {
	if addr, err := netip.ParseAddr(value); err != nil || addr.Zone() != "" {
		return []string{"must be an IP address"}
	}
	return nil
}

// isWord admits what stays one word in resolv.conf.
func isWord(value string) []string {
	if value == "" || slices.ContainsFunc([]byte(value), func(b byte) bool { return b <= ' ' || b > '~' }) {
		return []string{"must be printable ASCII without spaces"}
	}
	return nil
}
