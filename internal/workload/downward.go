package workload

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var subscript = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.+)'\]$`)

// field answers a fieldRef.
func (p *Pod) field(path string) (string, error) {
	if match := subscript.FindStringSubmatch(path); match != nil {
		if match[1] == "labels" {
			return p.Labels()[match[2]], nil
		}
		return p.Annotations()[match[2]], nil
	}
	switch path {
	case "metadata.name":
		return p.Name, nil
	case "metadata.namespace":
		return p.Revision.Namespace, nil
	case "metadata.uid":
		return p.UID, nil
	case "metadata.labels":
		return listing(p.Labels()), nil
	case "metadata.annotations":
		return listing(p.Annotations()), nil
	case "spec.nodeName":
		return p.NodeName, nil
	case "spec.serviceAccountName":
		return p.ServiceAccount(), nil
	case "status.podIP", "status.podIPs":
		return p.IP, nil
	case "status.hostIP", "status.hostIPs":
		return p.HostIP, nil
	}
	return "", fmt.Errorf("a fieldRef cannot name %q: use a field such as metadata.name or status.podIP", path)
}

func listing(values map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, key+"="+strconv.Quote(values[key]))
	}
	return strings.Join(lines, "\n")
}

// resource answers a resourceFieldRef, in whole multiples of its divisor, rounded up.
func (p *Pod) resource(own string, selector *corev1.ResourceFieldSelector) (string, error) {
	name, containers := cmp.Or(selector.ContainerName, own), Containers(&p.Revision.Spec)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return "", fmt.Errorf("a resourceFieldRef names the container %q, which does not exist: correct its containerName", name)
	}
	bound, kind, _ := strings.Cut(selector.Resource, ".")
	resource, resources := corev1.ResourceName(kind), containers[i].Resources
	amount := resources.Limits[resource]
	switch request, requested := resources.Requests[resource]; {
	case bound == "requests" && requested:
		amount = request
	case bound == "limits" && amount.IsZero():
		amount = p.Capacity[resource]
	case bound != "requests" && bound != "limits":
		return "", fmt.Errorf("a resourceFieldRef cannot name %q: use one such as limits.cpu or requests.memory", selector.Resource)
	}
	value, divisor := amount.Value(), max(selector.Divisor.Value(), 1)
	if resource == corev1.ResourceCPU && selector.Divisor.Sign() > 0 {
		value, divisor = amount.MilliValue(), max(selector.Divisor.MilliValue(), 1) // a vast one overflows
	}
	return strconv.FormatInt((value+divisor-1)/divisor, 10), nil
}
