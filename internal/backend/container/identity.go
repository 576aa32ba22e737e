//go:build linux

package container

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/backend/container/runc"
)

// defaultCapabilities let a program that starts as root arrange its files and become another user.
var defaultCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID",
}

// userOf takes each of the user and the group from the container, else the pod, else the image.
func userOf(imageUser string, pod *corev1.PodSecurityContext, own *corev1.SecurityContext, rootfs *runc.Rootfs) (specs.User, error) {
	pod = cmp.Or(pod, &corev1.PodSecurityContext{})
	name, group, _ := strings.Cut(imageUser, ":")
	if id := cmp.Or(own.RunAsUser, pod.RunAsUser); id != nil {
		name, group = strconv.FormatInt(*id, 10), ""
	}
	if id := cmp.Or(own.RunAsGroup, pod.RunAsGroup); id != nil {
		group = strconv.FormatInt(*id, 10)
	}
	wanted := strings.TrimSuffix(cmp.Or(name, "0")+":"+group, ":")
	found, err := user.GetExecUser(wanted, nil, bytes.NewReader(rootfs.ReadFile("etc/passwd")), bytes.NewReader(rootfs.ReadFile("etc/group")))
	if err != nil {
		return specs.User{}, fmt.Errorf("the image has no user %q (%w): set securityContext.runAsUser", wanted, err)
	}
	if found.Uid == 0 && ptr.Deref(cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot), false) {
		return specs.User{}, errors.New("runAsNonRoot is set and the container would run as root: set securityContext.runAsUser")
	}
	result := specs.User{UID: uint32(found.Uid), GID: uint32(found.Gid), Umask: new(uint32(0o022))}
	for _, id := range append(found.Sgids, found.Gid) {
		result.AdditionalGids = append(result.AdditionalGids, uint32(id))
	}
	for _, id := range pod.SupplementalGroups {
		result.AdditionalGids = append(result.AdditionalGids, uint32(id))
	}
	if pod.FSGroup != nil {
		result.AdditionalGids = append(result.AdditionalGids, uint32(*pod.FSGroup))
	}
	return result, nil
}

func capabilitiesOf(changes *corev1.Capabilities) []string {
	if changes == nil {
		return defaultCapabilities
	}
	full := func(name corev1.Capability) string {
		return "CAP_" + strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_")
	}
	dropped := func(name string) bool {
		return slices.ContainsFunc(changes.Drop, func(drop corev1.Capability) bool { return full(drop) == name })
	}
	var result []string
	if !dropped("CAP_ALL") {
		result = slices.Clone(defaultCapabilities)
	}
	for _, name := range changes.Add {
		result = append(result, full(name))
	}
	return slices.DeleteFunc(result, dropped)
}
