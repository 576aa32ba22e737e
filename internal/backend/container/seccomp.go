//go:build linux

package container

import (
	"cmp"
	"errors"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
)

// filterOf returns the system calls that a process may make, or nil for all.
func filterOf(process *specs.Process, pod *corev1.PodSecurityContext, own *corev1.SecurityContext) (*specs.LinuxSeccomp, error) {
	pod = cmp.Or(pod, &corev1.PodSecurityContext{})
	switch cmp.Or(own.SeccompProfile, pod.SeccompProfile, &corev1.SeccompProfile{}).Type {
	case corev1.SeccompProfileTypeUnconfined:
		return nil, nil
	case corev1.SeccompProfileTypeLocalhost:
		return nil, errors.New("this machine has no seccomp profiles of the type Localhost: use RuntimeDefault")
	}
	filter, err := seccomp.GetDefaultProfile(&specs.Spec{Process: process})
	if err != nil {
		return nil, err
	}
	// This leaves the machine's own. The 32-bit calls get around the profile's list of socket families, and
	// each further set is compiled anew for every container.
	filter.Architectures = nil
	return filter, nil
}
