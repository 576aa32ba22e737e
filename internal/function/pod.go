package function

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/settings"
)

const podPath = "spec.deployment.spec.template.spec."

// adaptPod takes out of a Deployment's Pod what a revision would refuse, and leaves at least one container.
func (m *mapping) adaptPod() {
	pod := m.pod
	if len(pod.Containers) == 0 {
		pod.Containers = make([]corev1.Container, 1)
	}
	pod.Containers[0].Name = "function"
	if len(pod.InitContainers) > 0 {
		m.buildResources = withoutZeros(pod.InitContainers[0].Resources)
		if len(pod.InitContainers) > 1 || pod.InitContainers[0].Image != "" {
			m.warn("%sinitContainers do not run, as in Kubeless: only the first one's resources count, for the build", podPath)
		}
		pod.InitContainers = nil
	}
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), ""
	if pod.RestartPolicy == corev1.RestartPolicyAlways {
		pod.RestartPolicy = ""
	}
	if mount := pod.AutomountServiceAccountToken; mount != nil && *mount {
		pod.AutomountServiceAccountToken = nil
	}
	if pod.SecurityContext == nil || reflect.ValueOf(*pod.SecurityContext).IsZero() {
		const user int64 = backend.FunctionUser
		pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(user), RunAsGroup: new(user), FSGroup: new(user)}
	}
	m.drop(map[string]any{
		"restartPolicy": &pod.RestartPolicy, "terminationGracePeriodSeconds": &pod.TerminationGracePeriodSeconds,
		"activeDeadlineSeconds": &pod.ActiveDeadlineSeconds, "hostname": &pod.Hostname, "subdomain": &pod.Subdomain,
		"nodeName": &pod.NodeName, "priority": &pod.Priority, "preemptionPolicy": &pod.PreemptionPolicy, "readinessGates": &pod.ReadinessGates,
	})
	for i := range pod.Containers {
		m.adaptContainer(&pod.Containers[i], i == 0)
	}
}

func (m *mapping) adaptContainer(c *corev1.Container, main bool) {
	c.Resources = withoutZeros(c.Resources)
	m.drop(map[string]any{"containers.lifecycle": &c.Lifecycle, "containers.stdin": &c.Stdin, "containers.tty": &c.TTY})
	if probe := c.ReadinessProbe; probe != nil && probe.FailureThreshold+probe.TimeoutSeconds > 0 {
		probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, 10) // Kubernetes's default, which a revision wants spelled out
	}
	if !main {
		c.Ports = nil // they only inform, and would draw the requests
		return
	}
	c.Env = slices.DeleteFunc(c.Env, func(variable corev1.EnvVar) bool {
		if variable.Name == "PORT" {
			m.warn("the variable PORT has no effect: the platform sets it")
		}
		return variable.Name == "PORT"
	})
}

// drop empties the fields, given by pointer, that a revision has no use for.
func (m *mapping) drop(fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if field := reflect.ValueOf(fields[name]).Elem(); !field.IsZero() {
			field.SetZero()
			m.warn("%s%s has no effect", podPath, name)
		}
	}
}

// withoutZeros takes out what Kubeless's command line wrote for a flag that was not given.
func withoutZeros(r corev1.ResourceRequirements) corev1.ResourceRequirements {
	for _, list := range []corev1.ResourceList{r.Limits, r.Requests} {
		maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	}
	return r
}

// setPort says where the function listens. Callers need no port of the Service: the gateway answers on all.
func (m *mapping) setPort(network *corev1.ServiceSpec) {
	main, port := &m.pod.Containers[0], corev1.ContainerPort{}
	if len(main.Ports) > 0 {
		if port.ContainerPort = main.Ports[0].ContainerPort; main.Ports[0].Name == "h2c" {
			port.Name = "h2c"
		}
	}
	if len(network.Ports) > 0 {
		port.ContainerPort = cmp.Or(network.Ports[0].TargetPort.IntVal, port.ContainerPort, network.Ports[0].Port)
		if len(network.Ports) > 1 || network.Type != "" && network.Type != corev1.ServiceTypeClusterIP || network.ClusterIP != "" {
			m.warn("of spec.service only the first port counts: a function is reached through the gateway, at its URL or its cluster-local name")
		}
	}
	for _, probe := range []*corev1.Probe{main.LivenessProbe, main.ReadinessProbe, main.StartupProbe} {
		for _, named := range probePorts(probe) {
			if named.Type == intstr.String || named.IntVal == port.ContainerPort {
				*named = intstr.IntOrString{} // the container's own, wherever that ends up
			}
		}
	}
	if main.Image == "" && slices.Contains(settings.ReservedPorts, port.ContainerPort) {
		port.ContainerPort = 0 // built code listens wherever it is told
	}
	if main.Ports = nil; port != (corev1.ContainerPort{}) || len(m.pod.Containers) > 1 {
		port.ContainerPort = cmp.Or(port.ContainerPort, 8080)
		main.Ports = []corev1.ContainerPort{port}
	}
}

func probePorts(probe *corev1.Probe) (ports []*intstr.IntOrString) {
	if probe != nil && probe.HTTPGet != nil {
		ports = append(ports, &probe.HTTPGet.Port)
	}
	if probe != nil && probe.TCPSocket != nil {
		ports = append(ports, &probe.TCPSocket.Port)
	}
	return ports
}

func (m *mapping) setCode(code Code) {
	main := &m.pod.Containers[0]
	m.drop(map[string]any{"containers.command": &main.Command, "containers.args": &main.Args, "containers.workingDir": &main.WorkingDir})
	main.Image, main.WorkingDir = code.Image, build.Mount
	for _, word := range code.Command {
		main.Command = append(main.Command, literal(word))
	}
	if _, onHost := toolchain.Runtime(code.Image); !onHost { // an image has no home for the user
		main.Env = slices.Insert(main.Env, 0, corev1.EnvVar{Name: "HOME", Value: "/tmp"})
	}
	main.Env = append(main.Env, corev1.EnvVar{Name: "KUBELESS_INSTALL_VOLUME", Value: build.Mount})
}

// literal keeps a text from being expanded as $(NAME).
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
