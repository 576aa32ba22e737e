package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func setEnv(container *corev1.Container, setting string) error {
	name, value, assigns := strings.Cut(setting, "=")
	removes := false
	if !assigns {
		name, removes = strings.CutSuffix(name, "-")
	}
	if name == "" || !assigns && !removes {
		return fmt.Errorf("--env is %q; write NAME=VALUE to set a variable, or NAME- to remove one", setting)
	}
	if removes {
		container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
		return nil
	}
	if name == "PORT" {
		return errors.New("PORT is set for the program; choose its value with --port")
	}
	// It keeps its place, because later values may refer to it as $(NAME).
	found := false
	for i := range container.Env {
		if container.Env[i].Name == name {
			container.Env[i], found = corev1.EnvVar{Name: name, Value: value}, true
		}
	}
	if !found {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	return nil
}

func setEnvFromSecret(container *corev1.Container, setting string) error {
	name, removes := strings.CutSuffix(setting, "-")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		// The text is not repeated, as it may be a KEY=VALUE meant for the Secret.
		return errors.New("--env-from-secret takes a Secret's name, or NAME- to remove one; make the Secret with `rouse secret set`")
	}
	isIt := func(from corev1.EnvFromSource) bool { return from.SecretRef != nil && from.SecretRef.Name == name }
	if removes {
		container.EnvFrom = slices.DeleteFunc(container.EnvFrom, isIt)
	} else if !slices.ContainsFunc(container.EnvFrom, isIt) {
		source := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: source})
	}
	return nil
}
