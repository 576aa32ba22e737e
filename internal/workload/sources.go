package workload

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// Sources finds what a revision refers to. Both methods return nil for an object that is absent,
// and callers must not change what they return.
type Sources interface {
	Secret(namespace, name string) *corev1.Secret
	ConfigMap(namespace, name string) *corev1.ConfigMap
}

// The kinds that a Reference can name.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// A Reference names a Secret or ConfigMap in the revision's namespace.
type Reference struct{ Kind, Name string }

func (r Reference) String() string { return r.Kind + "/" + r.Name }

// A use is one place where a spec reads a source, and the keys that it names there.
type use struct {
	Reference
	optional bool
	keys     []string
}

// usesOf lists those of the variables and the volumes, in the spec's order.
func usesOf(spec *servingv1.RevisionSpec) (uses []use) {
	for _, container := range Containers(spec) {
		for _, from := range container.EnvFrom {
			ref, optional := envSource(from)
			uses = append(uses, use{ref, optional, nil})
		}
		for _, variable := range container.Env {
			ref, key, optional := keySource(variable.ValueFrom)
			uses = append(uses, use{ref, optional, []string{key}})
		}
	}
	for i := range spec.Volumes {
		projections, _ := projectionsOf(&spec.Volumes[i])
		for _, projection := range projections {
			ref, items, optional := projectedSource(projection)
			var keys []string
			for _, item := range items {
				keys = append(keys, item.Key)
			}
			uses = append(uses, use{ref, optional, keys})
		}
	}
	return slices.DeleteFunc(uses, func(u use) bool { return u.Name == "" })
}

// References returns every Secret and ConfigMap that a spec reads, some perhaps twice.
func References(spec *servingv1.RevisionSpec) (refs []Reference) {
	for _, secret := range spec.ImagePullSecrets {
		refs = append(refs, Reference{SecretKind, secret.Name})
	}
	for _, u := range usesOf(spec) {
		refs = append(refs, u.Reference)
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
	for _, u := range usesOf(&p.Revision.Spec) {
		if u.optional {
			continue
		}
		data, err := p.data(u.Reference, false)
		if err != nil {
			return err
		}
		for _, key := range u.keys {
			if _, found := data[key]; !found {
				return missingKey(u.Reference, key)
			}
		}
	}
	return nil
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
