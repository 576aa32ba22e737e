// Package workload gives a revision's PodSpec the meaning that it has on Kubernetes: the
// environment, the command, the probes and the files of volumes. It runs nothing.
package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/names"
)

// A Pod is one instance of a revision, as its program may ask about it.
type Pod struct {
	Revision *servingv1.Revision
	Sources  Sources

	Name, UID, IP    string
	NodeName, HostIP string
	// AccountUID is empty if its service account does not exist.
	AccountUID string
	// Capacity stands in for the limits that a container does not set.
	Capacity corev1.ResourceList
	// Port, if not 0, stands in for the spec's, where instances share a network.
	Port int32
	// Building says that the pod is a build's, which gets none of the runtime contract's variables.
	Building bool

	api *API // set by Join
}

// NewName returns a name for an instance, of the form that a Deployment would give it.
func NewName(revision *servingv1.Revision) string {
	return names.Child(revision.Name, "-deployment") + "-" + rand.String(10)
}

// Labels are the revision's, without those that follow its routing.
func (p *Pod) Labels() map[string]string {
	labels := map[string]string{"app": p.Revision.Name}
	maps.Copy(labels, p.Revision.Labels)
	delete(labels, servingv1.RouteLabel)
	delete(labels, servingv1.RoutingStateLabel)
	labels[servingv1.RevisionLabel] = p.Revision.Name
	labels[servingv1.RevisionUIDLabel] = string(p.Revision.UID)
	return labels
}

// Annotations are the revision's, without those on scaling, routing and collection.
func (p *Pod) Annotations() map[string]string {
	annotations := map[string]string{"kubectl.kubernetes.io/default-container": p.Revision.Spec.ServingContainer().Name}
	maps.Copy(annotations, p.Revision.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "autoscaling.knative.dev/") ||
			slices.Contains([]string{servingv1.RoutesAnnotation, servingv1.RoutingStateModifiedAnnotation, servingv1.NoGCAnnotation}, key)
	})
	return annotations
}

// ServiceAccount is the name that the instance's tokens bear.
func (p *Pod) ServiceAccount() string { return AccountOf(p.Revision) }

// AccountOf returns the name of a revision's service account.
func AccountOf(revision *servingv1.Revision) string {
	return cmp.Or(revision.Spec.ServiceAccountName, "default")
}

// Containers returns the init containers and then the others.
func Containers(spec *servingv1.RevisionSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// Image returns the pinned image of a container, numbered as in Containers.
func (p *Pod) Image(index int) string {
	status := &p.Revision.Status
	return slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)[index].ImageDigest
}
