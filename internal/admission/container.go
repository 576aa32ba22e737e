package admission

import (
	"fmt"
	"math"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

const (
	commonFields = `name image imagePullPolicy command args workingDir env envFrom resources
		terminationMessagePath terminationMessagePolicy volumeMounts securityContext`
	probeFields = "readinessProbe livenessProbe startupProbe"

	missingImage = "every container needs an image; if this one had it, a patch (often Kustomize's) has replaced " +
		"the whole list of containers, so repeat the image in the patch or use a JSON patch"
)

var (
	reservedEnv  = []string{"K_SERVICE", "K_CONFIGURATION", "K_REVISION"}
	sidecarGates = gates{
		"readinessProbe": settings.MultiContainerProbing,
		"livenessProbe":  settings.MultiContainerProbing,
		"startupProbe":   settings.MultiContainerProbing,
	}
)

func (c *checker) containers(path *field.Path, spec *servingv1.RevisionSpec) {
	list, serving := path.Child("containers"), spec.ServingContainer()
	if len(spec.Containers) == 0 {
		c.missing(list, "")
	}
	if len(spec.Containers) > 1 {
		c.gate(list.Index(1), settings.MultiContainer)
		if serving == nil {
			c.missing(list.Key("*").Child("ports"), "with several containers, the one that gets the requests must declare its port")
		}
	}
	names := map[string]*field.Path{}
	for i := range spec.Containers {
		path, ctr := list.Index(i), &spec.Containers[i]
		if ctr == serving {
			c.only(path, ctr, commonFields+" ports "+probeFields, nil)
			c.ports(path.Child("ports"), ctr.Ports)
		} else {
			c.only(path, ctr, commonFields+" ports", sidecarGates)
			if len(ctr.Ports) > 0 {
				c.forbidden(path.Child("ports"), "only the container that gets the requests declares a port; the others may listen without one")
			}
		}
		c.container(path, ctr, ctr == serving, names)
		c.probes(path, ctr, ctr == serving)
	}
	for i := range spec.InitContainers {
		path, ctr := path.Child("initContainers").Index(i), &spec.InitContainers[i]
		c.only(path, ctr, commonFields, nil)
		c.container(path, ctr, false, names)
	}
}

func (c *checker) container(path *field.Path, ctr *corev1.Container, serving bool, names map[string]*field.Path) {
	c.required(path.Child("name"), ctr.Name, validation.IsDNS1123Label)
	c.unique(path.Child("name"), ctr.Name, names)
	if ctr.Name == "queue-proxy" {
		c.invalid(path.Child("name"), ctr.Name, "the name is reserved for the platform's sidecar")
	}
	if ctr.Image == "" {
		c.missing(path.Child("image"), missingImage)
	} else if _, err := name.ParseReference(ctr.Image); err != nil || strings.Contains(ctr.Image, "://") || strings.ContainsAny(ctr.Image[:1], "./") {
		c.invalid(path.Child("image"), ctr.Image, "must be an image reference such as registry.example.com/team/app:1.0, with the repository in lower case")
	}
	among(c, path.Child("imagePullPolicy"), ctr.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	among(c, path.Child("terminationMessagePolicy"), ctr.TerminationMessagePolicy, "File", "FallbackToLogsOnError")
	if c.settings.Cluster == nil && ctr.TerminationMessagePath != "" {
		c.syntax(path.Child("terminationMessagePath"), pathpkg.Join("/", ctr.TerminationMessagePath), c.isMountPath)
	}
	for i, env := range ctr.Env {
		c.env(path.Child("env").Index(i), env, serving)
	}
	for i, source := range ctr.EnvFrom {
		c.envFrom(path.Child("envFrom").Index(i), source)
	}
	c.resources(path.Child("resources"), ctr.Resources)
	c.containerSecurity(path.Child("securityContext"), ctr.SecurityContext)
}

func (c *checker) ports(path *field.Path, ports []corev1.ContainerPort) {
	if len(ports) == 0 {
		return
	}
	if len(ports) > 1 {
		c.add("more than one container port is set", path, "declare only the port that gets the requests")
	}
	path, port := path.Index(0), ports[0]
	c.only(path, port, "name containerPort protocol", nil)
	among(c, path.Child("name"), port.Name, "http1", "h2c")
	among(c, path.Child("protocol"), port.Protocol, "TCP")
	inRange(c, path.Child("containerPort"), &port.ContainerPort, 0, math.MaxUint16)
	if slices.Contains(settings.ReservedPorts, port.ContainerPort) {
		c.invalid(path.Child("containerPort"), port.ContainerPort, fmt.Sprintf("the ports %v are reserved for the platform", settings.ReservedPorts))
	}
}

func (c *checker) env(path *field.Path, env corev1.EnvVar, serving bool) {
	c.required(path.Child("name"), env.Name, validation.IsRelaxedEnvVarName)
	if serving && env.Name == "PORT" {
		c.invalid(path.Child("name"), env.Name, "the platform sets this variable; choose the port with ports[0].containerPort")
	}
	if slices.Contains(reservedEnv, env.Name) {
		c.invalid(path.Child("name"), env.Name, "the platform sets this variable")
	}
	from := env.ValueFrom
	if from == nil {
		return
	}
	if env.Value != "" {
		c.add("expected exactly one, got both", children(path, "value", "valueFrom"), "")
	}
	path = path.Child("valueFrom")
	c.only(path, from, "configMapKeyRef secretKeyRef", gates{"fieldRef": settings.FieldRef, "resourceFieldRef": settings.FieldRef})
	c.exactlyOne(path, from, "configMapKeyRef secretKeyRef")
	if ref := from.ConfigMapKeyRef; ref != nil {
		c.objectName(path.Child("configMapKeyRef", "name"), ref.Name)
		c.required(path.Child("configMapKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
	}
	if ref := from.SecretKeyRef; ref != nil {
		c.objectName(path.Child("secretKeyRef", "name"), ref.Name)
		c.required(path.Child("secretKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
	}
	c.fieldRef(path.Child("fieldRef"), from.FieldRef,
		"spec.nodeName", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
	c.resourceRef(path.Child("resourceFieldRef"), from.ResourceFieldRef)
}

func (c *checker) envFrom(path *field.Path, source corev1.EnvFromSource) {
	c.optional(path.Child("prefix"), source.Prefix, validation.IsRelaxedEnvVarName)
	source.Prefix = ""
	c.exactlyOne(path, source, "configMapRef secretRef")
	if ref := source.ConfigMapRef; ref != nil {
		c.objectName(path.Child("configMapRef", "name"), ref.Name)
	}
	if ref := source.SecretRef; ref != nil {
		c.objectName(path.Child("secretRef", "name"), ref.Name)
	}
}

func (c *checker) objectName(path *field.Path, name string) {
	c.required(path, name, validation.IsDNS1123Subdomain)
}

var (
	metadataEntry = regexp.MustCompile(`^metadata\.(labels|annotations)\['[^']+'\]$`)
	resourceField = regexp.MustCompile(`^(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)$`)
)

// fieldRef checks a reference to the instance's name, namespace, UID, one label or annotation, or one of others.
func (c *checker) fieldRef(path *field.Path, ref *corev1.ObjectFieldSelector, others ...string) {
	if ref == nil {
		return
	}
	among(c, path.Child("apiVersion"), ref.APIVersion, "v1")
	allowed := append([]string{"metadata.name", "metadata.namespace", "metadata.uid"}, others...)
	c.required(path.Child("fieldPath"), ref.FieldPath, func(value string) []string {
		if slices.Contains(allowed, value) || metadataEntry.MatchString(value) {
			return nil
		}
		return []string{"must be " + strings.Join(allowed, ", ") + ", metadata.labels['KEY'] or metadata.annotations['KEY']"}
	})
}

func (c *checker) resourceRef(path *field.Path, ref *corev1.ResourceFieldSelector) {
	if ref == nil {
		return
	}
	c.required(path.Child("resource"), ref.Resource, func(value string) []string {
		if resourceField.MatchString(value) {
			return nil
		}
		return []string{"must be a limit or a request, such as limits.cpu or requests.memory"}
	})
	if ref.Divisor.Sign() < 0 {
		c.invalid(path.Child("divisor"), &ref.Divisor, "must not be negative")
	}
}

func (c *checker) resources(path *field.Path, r corev1.ResourceRequirements) {
	c.only(path, r, "limits requests", nil)
	c.resourceList(path.Child("limits"), r.Limits)
	c.resourceList(path.Child("requests"), r.Requests)
	for _, name := range sortedKeys(r.Requests) {
		request := r.Requests[name]
		if limit, ok := r.Limits[name]; ok && request.Cmp(limit) > 0 {
			c.invalid(path.Child("requests", string(name)), &request, fmt.Sprintf("must be at most the limit (%s)", &limit))
		}
	}
}

func (c *checker) resourceList(path *field.Path, list corev1.ResourceList) {
	for _, name := range sortedKeys(list) {
		switch key := string(name); {
		case key == "cpu", key == "memory", key == "ephemeral-storage":
		case strings.Contains(key, "/"), strings.HasPrefix(key, corev1.ResourceHugePagesPrefix):
			c.syntax(path, key, validation.IsQualifiedName)
		default:
			c.invalid(path, key, "must be cpu, memory, ephemeral-storage or a name with a domain, such as example.com/gpu")
		}
		if amount := list[name]; amount.Sign() < 0 {
			c.invalid(path.Child(string(name)), &amount, "must not be negative")
		}
	}
}
