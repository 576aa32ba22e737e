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
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

const (
	// maxVariable is the longest NAME=value or argument that Linux lets a program have.
	maxVariable = 128<<10 - 1
	// maxExpanded bounds a container's variables together, and its arguments together.
	maxExpanded = 2 << 20
)

// Env is a container's variables, by name.
type Env map[string]string

// ParseEnv reads lists of NAME=value. Of two with one name, the later counts.
func ParseEnv(lists ...[]string) Env {
	env := Env{}
	for _, entry := range slices.Concat(lists...) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// Env returns the variables that the spec and the runtime contract give a container.
func (p *Pod) Env(container *corev1.Container) (Env, error) {
	env, size := p.api.variables(), 0
	set := func(name, value string) error {
		env[name] = value
		switch size += len(name) + len(value); {
		case len(name)+len("=")+len(value) > maxVariable || size > maxExpanded:
			return fmt.Errorf("the variable %s passes the limit of 128 KiB for one and 2 MiB for all: mount large values as files", name)
		case strings.ContainsRune(value, 0):
			return fmt.Errorf("the variable %s holds a zero byte: mount binary values as files", name)
		}
		return nil
	}
	for _, from := range container.EnvFrom {
		data, err := p.data(envSource(from))
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if err := set(from.Prefix+key, string(data[key])); err != nil {
				return nil, err
			}
		}
	}
	// These come first so that $(PORT) expands. Admission refuses them in env.
	if !p.Building {
		maps.Copy(env, p.Contract(container))
	}
	for _, variable := range container.Env {
		value, found, err := p.value(container, variable, env)
		if err == nil && found {
			err = set(variable.Name, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}

// Contract returns the variables of the runtime contract alone.
func (p *Pod) Contract(container *corev1.Container) Env {
	env := Env{
		"K_SERVICE":       p.Revision.Labels[servingv1.ServiceLabel],
		"K_CONFIGURATION": p.Revision.Labels[servingv1.ConfigurationLabel],
		"K_REVISION":      p.Revision.Name,
	}
	if container.Name == p.Revision.Spec.ServingContainer().Name {
		port, _ := p.Revision.Spec.Port()
		env["PORT"] = strconv.Itoa(int(cmp.Or(p.Port, port)))
	}
	return env
}

func (p *Pod) value(container *corev1.Container, variable corev1.EnvVar, earlier Env) (value string, found bool, err error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return earlier.expand(variable.Value), true, nil
	case from.FieldRef != nil:
		value, err = p.field(from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		value, err = p.resource(container.Name, from.ResourceFieldRef)
		return value, true, err
	}
	ref, key, optional := keySource(variable.ValueFrom)
	data, err := p.data(ref, optional)
	raw, found := data[key]
	if err == nil && !found && !optional {
		err = missingKey(ref, key)
	}
	return string(raw), found, err
}

func envSource(from corev1.EnvFromSource) (ref Reference, optional bool) {
	switch {
	case from.SecretRef != nil:
		return Reference{SecretKind, from.SecretRef.Name}, ptr.Deref(from.SecretRef.Optional, false)
	case from.ConfigMapRef != nil:
		return Reference{ConfigMapKind, from.ConfigMapRef.Name}, ptr.Deref(from.ConfigMapRef.Optional, false)
	}
	return Reference{}, true
}

func keySource(from *corev1.EnvVarSource) (ref Reference, key string, optional bool) {
	switch {
	case from != nil && from.SecretKeyRef != nil:
		return Reference{SecretKind, from.SecretKeyRef.Name}, from.SecretKeyRef.Key, ptr.Deref(from.SecretKeyRef.Optional, false)
	case from != nil && from.ConfigMapKeyRef != nil:
		return Reference{ConfigMapKind, from.ConfigMapKeyRef.Name}, from.ConfigMapKeyRef.Key, ptr.Deref(from.ConfigMapKeyRef.Optional, false)
	}
	return Reference{}, "", true
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where NAME is set, and $$ by $. It stops replacing once the result is
// too long to be used, so that variables which double each other cost little.
func (e Env) expand(text string) string {
	added := 0
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		value, found := e[match[len("$("):len(match)-len(")")]]
		if !found || added > maxVariable {
			return match
		}
		added += len(value)
		return value
	})
}

// Over returns NAME=value for the variables of base, such as an image's, that e does not set, and
// then for those of e.
func (e Env) Over(base []string) []string {
	list := slices.DeleteFunc(slices.Clone(base), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := e[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// Command returns what a container runs. Its command replaces both the image's entrypoint and the
// image's arguments; its args replace only the latter.
func (e Env) Command(container *corev1.Container, entrypoint, cmd []string) ([]string, error) {
	var own []string
	size := 0
	for _, word := range slices.Concat(container.Command, container.Args) {
		word = e.expand(word)
		if size += len(word); len(word) > maxVariable || size > maxExpanded {
			return nil, fmt.Errorf("the arguments of %s pass the limit of 128 KiB for one and 2 MiB for all: mount large values as files", container.Name)
		}
		own = append(own, word)
	}
	switch {
	case len(container.Command) > 0:
		return own, nil
	case len(own) > 0:
		return slices.Concat(entrypoint, own), nil
	case len(entrypoint)+len(cmd) == 0:
		return nil, fmt.Errorf("the image %s names no program to run: set the container's command", container.Image)
	}
	return slices.Concat(entrypoint, cmd), nil
}
