package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// BindLowPorts is the one capability that the restricted level lets a container add.
const BindLowPorts corev1.Capability = "NET_BIND_SERVICE"

// Harden fills in what a container and its Pod leave unsaid of the restricted Pod Security level. It
// allows root unless nonRoot is set.
func Harden(c *corev1.Container, pod *corev1.PodSecurityContext, nonRoot bool) {
	pod, c.SecurityContext = cmp.Or(pod, &corev1.PodSecurityContext{}), cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	sc := c.SecurityContext
	sc.AllowPrivilegeEscalation = cmp.Or(sc.AllowPrivilegeEscalation, new(false))
	if pod.SeccompProfile == nil {
		sc.SeccompProfile = cmp.Or(sc.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	}
	if sc.Capabilities == nil {
		sc.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		if slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort > 0 && p.ContainerPort < 1024 }) {
			sc.Capabilities.Add = []corev1.Capability{BindLowPorts}
		}
	}
	if nonRoot && pod.RunAsNonRoot == nil {
		sc.RunAsNonRoot = cmp.Or(sc.RunAsNonRoot, new(true))
	}
}
