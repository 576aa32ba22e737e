package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// cutSetting takes NAME=VALUE, NAME- or a bare NAME.
func cutSetting(setting string) (name, value string, assigns, removes bool) {
	if name, value, assigns = strings.Cut(setting, "="); !assigns {
		name, removes = strings.CutSuffix(name, "-")
	}
	return name, value, assigns, removes
}

func setEnv(container *corev1.Container, setting string) error {
	name, value, assigns, removes := cutSetting(setting)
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

// unexpanded keeps a value as it is, where the server would expand $(NAME) and $$.
var unexpanded = strings.NewReplacer("$$", "$$$$", "$(", "$$(")

// setEnvFromFiles also removes the variables that have left the files since this command first read them.
func (c *client) setEnvFromFiles(container *corev1.Container, paths []string) error {
	present := map[string]bool{}
	for _, path := range paths {
		values, err := readEnvFile(c.readFile, "--env-file", path)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if present[name] = true; name == "PORT" {
				c.warn("PORT in " + path + " is left out, as it is set for the program; choose its value with --port")
			} else if err := setEnv(container, name+"="+unexpanded.Replace(string(values[name]))); err != nil {
				return err
			}
		}
	}
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return c.fromEnvFiles[v.Name] && !present[v.Name] })
	maps.Copy(present, c.fromEnvFiles)
	c.fromEnvFiles = present
	return nil
}

// mountSecret puts the Secret NAME at /NAME, as Kubeless does, or for NAME- takes it away.
func mountSecret(volumes *[]corev1.Volume, container *corev1.Container, setting string) error {
	name, removes := strings.CutSuffix(setting, "-")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return errors.New("--secrets takes the names of Secrets, or NAME- to remove one; make a Secret with `rouse secret set`")
	}
	volume := strings.ReplaceAll(name, ".", "-") + "-vol"
	isIt := func(v corev1.Volume) bool { return v.Name == volume }
	if removes {
		*volumes = slices.DeleteFunc(*volumes, isIt)
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
	} else if !slices.ContainsFunc(*volumes, isIt) {
		*volumes = append(*volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/" + name, ReadOnly: true})
	}
	return nil
}
