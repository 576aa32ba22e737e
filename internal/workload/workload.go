// Package workload gives a revision's PodSpec the meaning that it has on Kubernetes: the
// environment, the command and the files of volumes. It runs nothing.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/names"
)

// Sources finds what a revision refers to. Both methods return nil for an object that is absent,
// and callers must not change what they return.
type Sources interface {
	Secret(namespace, name string) *corev1.Secret
	ConfigMap(namespace, name string) *corev1.ConfigMap
}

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

// The kinds that a Reference can name.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// A Reference names a Secret or ConfigMap in the revision's namespace.
type Reference struct{ Kind, Name string }

func (r Reference) String() string { return r.Kind + "/" + r.Name }

// References returns every Secret and ConfigMap that a spec reads, some perhaps twice.
func References(spec *servingv1.RevisionSpec) (refs []Reference) {
	for _, secret := range spec.ImagePullSecrets {
		refs = append(refs, Reference{SecretKind, secret.Name})
	}
	for _, container := range Containers(spec) {
		for _, from := range container.EnvFrom {
			ref, _ := envSource(from)
			refs = append(refs, ref)
		}
		for _, env := range container.Env {
			if ref, _, _ := keySource(env.ValueFrom); ref.Name != "" {
				refs = append(refs, ref)
			}
		}
	}
	for i := range spec.Volumes {
		projections, _ := projectionsOf(&spec.Volumes[i])
		for _, projection := range projections {
			if ref, _, _ := projectedSource(projection); ref.Name != "" {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// PullSecrets returns the Docker configs in a revision's pull secrets. As on Kubernetes, one that
// is absent is left out.
func PullSecrets(revision *servingv1.Revision, sources Sources) (configs [][]byte) {
	for _, ref := range revision.Spec.ImagePullSecrets {
		secret := sources.Secret(revision.Namespace, ref.Name)
		for _, key := range []string{corev1.DockerConfigJsonKey, corev1.DockerConfigKey} {
			if secret != nil && len(secret.Data[key]) > 0 {
				configs = append(configs, secret.Data[key])
			}
		}
	}
	return configs
}

// CheckSources names the first Secret, ConfigMap or key that the spec needs and that is absent.
func (p *Pod) CheckSources() error {
	need := func(ref Reference, optional bool, keys ...string) error {
		if optional || ref.Name == "" {
			return nil
		}
		data, err := p.data(ref, false)
		for _, key := range keys {
			if _, found := data[key]; !found && err == nil {
				err = missingKey(ref, key)
			}
		}
		return err
	}
	var first error
	for _, container := range Containers(&p.Revision.Spec) {
		for _, from := range container.EnvFrom {
			first = cmp.Or(first, need(envSource(from)))
		}
		for _, variable := range container.Env {
			ref, key, optional := keySource(variable.ValueFrom)
			first = cmp.Or(first, need(ref, optional, key))
		}
	}
	for i := range p.Revision.Spec.Volumes {
		projections, _ := projectionsOf(&p.Revision.Spec.Volumes[i])
		for _, projection := range projections {
			ref, items, optional := projectedSource(projection)
			first = cmp.Or(first, need(ref, optional))
			for _, item := range items {
				first = cmp.Or(first, need(ref, optional, item.Key))
			}
		}
	}
	return first
}

// data returns the keys and values of a source.
func (p *Pod) data(ref Reference, optional bool) (map[string][]byte, error) {
	if ref.Kind == SecretKind {
		if secret := p.Sources.Secret(p.Revision.Namespace, ref.Name); secret != nil {
			return secret.Data, nil
		}
	} else if configMap := p.Sources.ConfigMap(p.Revision.Namespace, ref.Name); configMap != nil {
		data := make(map[string][]byte, len(configMap.Data)+len(configMap.BinaryData))
		maps.Copy(data, configMap.BinaryData)
		for key, text := range configMap.Data {
			data[key] = []byte(text)
		}
		return data, nil
	}
	if optional {
		return nil, nil
	}
	return nil, fmt.Errorf("the %s %q does not exist in the namespace %s: create it, or mark it optional", ref.Kind, ref.Name, p.Revision.Namespace)
}

func missingKey(ref Reference, key string) error {
	return fmt.Errorf("the %s %q has no key %q: add it, or mark the reference optional", ref.Kind, ref.Name, key)
}
