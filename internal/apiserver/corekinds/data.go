package corekinds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var dataPath = field.NewPath("data")

var configMaps = kind[*corev1.ConfigMap]{
	plural: "configmaps", empty: &corev1.ConfigMap{}, emptyList: &corev1.ConfigMapList{},
	shortNames: []string{"cm"},
	validName:  validation.NameIsDNSSubdomain,
	columns: []column[*corev1.ConfigMap]{
		nameColumn[*corev1.ConfigMap](),
		count("Data", func(c *corev1.ConfigMap) int { return len(c.Data) + len(c.BinaryData) }),
		ageColumn[*corev1.ConfigMap](),
	},
	validate: func(c *corev1.ConfigMap) field.ErrorList {
		binaryPath := field.NewPath("binaryData")
		errs := slices.Concat(validateKeys(dataPath, c.Data), validateKeys(binaryPath, c.BinaryData), validateSize(size(c.Data)+size(c.BinaryData)))
		for key := range c.BinaryData {
			if _, twice := c.Data[key]; twice {
				errs = append(errs, field.Invalid(binaryPath.Key(key), key, "this key is also in data; keep one of the two"))
			}
		}
		return errs
	},
	validateUpdate: func(c, old *corev1.ConfigMap) field.ErrorList {
		return validateImmutable(c.Immutable, old.Immutable, maps.Equal(c.Data, old.Data) && equality.Semantic.DeepEqual(c.BinaryData, old.BinaryData))
	},
}

var secrets = kind[*corev1.Secret]{
	plural: "secrets", empty: &corev1.Secret{}, emptyList: &corev1.SecretList{},
	validName: validation.NameIsDNSSubdomain,
	columns: []column[*corev1.Secret]{
		nameColumn[*corev1.Secret](),
		text("Type", func(s *corev1.Secret) string { return string(s.Type) }),
		count("Data", func(s *corev1.Secret) int { return len(s.Data) }),
		ageColumn[*corev1.Secret](),
	},
	selectable: func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} },
	defaults: func(s *corev1.Secret) {
		if s.Type == "" {
			s.Type = corev1.SecretTypeOpaque
		}
		if s.Data == nil && len(s.StringData) > 0 {
			s.Data = map[string][]byte{}
		}
		for key, value := range s.StringData {
			s.Data[key] = []byte(value)
		}
		s.StringData = nil
	},
	validate: func(s *corev1.Secret) field.ErrorList {
		return slices.Concat(validateKeys(dataPath, s.Data), validateSize(size(s.Data)), validateSecretType(s))
	},
	warnings: func(s *corev1.Secret) []string {
		if s.Type == corev1.SecretTypeServiceAccountToken {
			return []string{"one machine puts no token into a Secret; use `rouse kubeconfig create` or `kubectl create token`"}
		}
		return nil
	},
	validateUpdate: func(s, old *corev1.Secret) field.ErrorList {
		return append(validation.ValidateImmutableField(s.Type, old.Type, field.NewPath("type")),
			validateImmutable(s.Immutable, old.Immutable, equality.Semantic.DeepEqual(s.Data, old.Data))...)
	},
}

// validateSecretType checks for the keys that a Secret's type promises. It never quotes a value.
func validateSecretType(s *corev1.Secret) (errs field.ErrorList) {
	has := func(key string) bool {
		_, ok := s.Data[key]
		return ok
	}
	require := func(key string) bool {
		if !has(key) {
			errs = append(errs, field.Required(dataPath.Key(key), "a Secret of type "+string(s.Type)+" needs this key"))
		}
		return has(key)
	}
	requireJSON := func(key string) {
		if require(key) && json.Unmarshal(s.Data[key], new(map[string]json.RawMessage)) != nil {
			errs = append(errs, field.Invalid(dataPath.Key(key), field.OmitValueType{}, "must be a JSON object, with no byte order mark or comments"))
		}
	}
	switch s.Type {
	case corev1.SecretTypeDockerConfigJson:
		requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeDockercfg:
		requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeTLS:
		require(corev1.TLSCertKey)
		require(corev1.TLSPrivateKeyKey)
	case corev1.SecretTypeSSHAuth:
		require(corev1.SSHAuthPrivateKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthPasswordKey) {
			require(corev1.BasicAuthUsernameKey)
		}
	}
	return errs
}

// validateKeys matters beyond form: keys become the names of files in a mounted volume.
func validateKeys[V any](path *field.Path, data map[string]V) (errs field.ErrorList) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		errs = append(errs, invalid(path.Key(key), key, utilvalidation.IsConfigMapKey(key))...)
	}
	return errs
}

func size[V string | []byte](data map[string]V) (total int) {
	for _, value := range data {
		total += len(value)
	}
	return total
}

func validateSize(total int) field.ErrorList {
	if total <= corev1.MaxSecretSize {
		return nil
	}
	err := field.TooLong(dataPath, "", corev1.MaxSecretSize)
	err.Detail = fmt.Sprintf("the values hold %d bytes and the limit is 1 MiB; split them among several objects", total)
	return field.ErrorList{err}
}

func validateImmutable(is, was *bool, sameData bool) field.ErrorList {
	const remedy = "the object is marked immutable; delete it and create it again"
	switch {
	case !ptr.Deref(was, false):
		return nil
	case !ptr.Deref(is, false):
		return field.ErrorList{field.Forbidden(field.NewPath("immutable"), remedy)}
	case !sameData:
		return field.ErrorList{field.Forbidden(dataPath, remedy)}
	}
	return nil
}
