package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

func stampDeployedAt(object *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(object, servingv1.DeployedAtAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
}

func (f deployFlags) editVisibility(object *metav1.ObjectMeta) {
	if f.private {
		metav1.SetMetaDataLabel(object, servingv1.VisibilityLabel, servingv1.VisibilityClusterLocal)
	} else if f.given("private") {
		delete(object.Labels, servingv1.VisibilityLabel)
	}
}

func (f deployFlags) editScale(object *metav1.ObjectMeta) {
	scale := func(flag, olderSpelling string, n uint32) {
		if f.given(flag) {
			delete(object.Annotations, settings.ScalingPrefix+olderSpelling)
			metav1.SetMetaDataAnnotation(object, settings.ScalingPrefix+flag, fmt.Sprint(n))
		}
	}
	scale("min-scale", "minScale", f.minScale)
	scale("max-scale", "maxScale", f.maxScale)
}

func (f deployFlags) edit(c *client, template *servingv1.RevisionTemplateSpec, image string) error {
	spec := &template.Spec
	container := spec.ServingContainer()
	if container == nil {
		return fmt.Errorf("no container of the service declares a port, so none can take %s; use `rouse apply`", image)
	}
	container.Image = image
	template.Name = "" // a name that the user chose belongs to the previous revision
	stampDeployedAt(&template.ObjectMeta)
	f.editScale(&template.ObjectMeta)
	if f.given("concurrency") {
		spec.ContainerConcurrency = new(int64(f.concurrency))
	}
	if f.pullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: f.pullSecret}}
	} else if f.given("pull-secret") {
		spec.ImagePullSecrets = nil
	}
	if f.given("port") {
		if err := setPort(container, f.port); err != nil {
			return err
		}
	}
	return f.editContainer(c, &spec.Volumes, container)
}

func (f deployFlags) editFunction(c *client, fn *functions.Function) error {
	f.editScale(&fn.ObjectMeta)
	if scalingOf(fn) != nil && (f.given("min-scale") || f.given("max-scale")) {
		c.warn("--min-scale and --max-scale have no effect while the function has an autoscaler; " + c.suggest(c.namespace, "autoscale", "delete", fn.Name) + " removes that")
	}
	f.editVisibility(&fn.ObjectMeta)
	if f.given("call-timeout") {
		text := f.callTimeout
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		limit, err := time.ParseDuration(text)
		if err != nil || limit <= 0 || limit%time.Second != 0 {
			return fmt.Errorf("--call-timeout is %q; give whole seconds, as in 30s or 5m", f.callTimeout)
		}
		fn.Spec.Timeout = fmt.Sprint(int64(limit / time.Second))
	}
	if f.given("port") {
		number, err := strconv.ParseUint(f.port, 10, 16)
		if err != nil || number == 0 {
			return fmt.Errorf("--port is %q; for a function, give a number from 1 to 65535", f.port)
		}
		if err := editBlock(&fn.Spec.Service, func(service *corev1.ServiceSpec) error {
			functionPort(service).TargetPort = intstr.FromInt32(int32(number))
			return nil
		}); err != nil {
			return err
		}
	}
	return editPod(&fn.Spec, func(pod *corev1.PodTemplateSpec, container *corev1.Container) error {
		container.Image = "" // with one, the source would be passed over
		return f.editContainer(c, &pod.Spec.Volumes, container)
	})
}

// editContainer sets what images and source have in common.
func (f deployFlags) editContainer(c *client, volumes *[]corev1.Volume, container *corev1.Container) error {
	for name, value := range map[corev1.ResourceName]string{corev1.ResourceCPU: f.cpu, corev1.ResourceMemory: f.memory} {
		if f.given(string(name)) {
			if err := setLimit(&container.Resources, name, value); err != nil {
				return err
			}
		}
	}
	for _, name := range f.envFromSecrets {
		if err := setEnvFromSecret(container, name); err != nil {
			return err
		}
	}
	for _, name := range f.secrets {
		if err := mountSecret(volumes, container, name); err != nil {
			return err
		}
	}
	if err := c.setEnvFromFiles(container, f.envFiles); err != nil {
		return err
	}
	for _, setting := range f.env {
		if err := setEnv(container, setting); err != nil {
			return err
		}
	}
	return nil
}

func setPort(container *corev1.Container, value string) error {
	protocol, digits, named := strings.Cut(value, ":")
	if !named {
		digits = value
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 || named && protocol != "h2c" && protocol != "http1" {
		return fmt.Errorf("--port is %q; give a number from 1 to 65535, alone or after h2c: or http1:, as in h2c:9000", value)
	}
	if len(container.Ports) == 0 {
		container.Ports = make([]corev1.ContainerPort, 1)
	}
	port := &container.Ports[0]
	// A probe that spells out the old port would go on checking a port that nothing listens on.
	for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe, container.StartupProbe} {
		moveProbe(probe, port.ContainerPort, int32(number))
	}
	port.ContainerPort = int32(number)
	if named {
		port.Name = protocol
	}
	return nil
}

func moveProbe(probe *corev1.Probe, from, to int32) {
	switch {
	case probe == nil || from == 0:
	case probe.HTTPGet != nil && probe.HTTPGet.Port.IntVal == from:
		probe.HTTPGet.Port.IntVal = to
	case probe.TCPSocket != nil && probe.TCPSocket.Port.IntVal == from:
		probe.TCPSocket.Port.IntVal = to
	case probe.GRPC != nil && probe.GRPC.Port == from:
		probe.GRPC.Port = to
	}
}

func setLimit(resources *corev1.ResourceRequirements, name corev1.ResourceName, value string) error {
	if value == "" {
		delete(resources.Limits, name)
		return nil
	}
	limit, err := resource.ParseQuantity(value)
	// To Kubernetes, 256m of memory is a quarter of a byte.
	if err != nil || limit.Sign() <= 0 || name == corev1.ResourceMemory && limit.Value() < 1<<20 {
		return fmt.Errorf("--%s is %q; give CPU as 500m or 2, and memory as 256Mi or 1Gi", name, value)
	}
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
	resources.Limits[name] = limit
	if request, has := resources.Requests[name]; has && request.Cmp(limit) > 0 {
		resources.Requests[name] = limit
	}
	return nil
}
