package function

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

// Code is what a build has made of a function's source.
type Code struct {
	Image, Artifact string
	Command         []string
	// Architecture is empty on one machine.
	Architecture string
}

// Service returns the metadata and the template that a function gives its Service, and a sentence
// for each part of its spec that has no effect. The code is ignored for a function with an image.
func Service(fn *functions.Function, code Code, defaults *settings.Defaults) (*servingv1.Service, []string, error) {
	deployment, warnings, deploymentErr := decode[appsv1.Deployment]("spec.deployment", fn.Spec.Deployment)
	network, more, networkErr := decode[corev1.ServiceSpec]("spec.service", fn.Spec.Service)
	timeout, timeoutErr := Timeout(&fn.Spec)
	module, handler, handlerErr := Handler(&fn.Spec)
	if err := errors.Join(deploymentErr, networkErr, timeoutErr, handlerErr); err != nil {
		return nil, nil, err
	}
	m := &mapping{fn: fn, pod: &deployment.Spec.Template.Spec, warnings: append(warnings, more...)}
	service := &servingv1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: fn.Namespace, Name: fn.Name}}
	template := &service.Spec.Template
	placeMetadata(service, fn, deployment)

	m.adaptPod()
	m.setPort(network)
	if ports := network.Ports; len(ports) > 0 && !slices.Contains([]int32{0, 80, 8080}, ports[0].Port) {
		service.Annotations[functions.ServicePortAnnotation] = strconv.Itoa(int(ports[0].Port))
	}
	main := &m.pod.Containers[0]
	if main.Image == "" {
		template.Annotations[functions.ArtifactAnnotation] = code.Artifact
		if code.Architecture != "" {
			template.Annotations[functions.ArchitectureAnnotation] = code.Architecture
		}
		m.setCode(code)
	} else if fn.Spec.Function != "" || fn.Spec.Deps != "" {
		m.warn("spec.function and spec.deps have no effect: a function with an image is not built")
	}
	// A whole program may stream for as long as a Service may, unless it asks for the timeout.
	if handler != "" || fn.Spec.Timeout != "" {
		template.Annotations[functions.CallTimeoutAnnotation] = timeout.String()
	}
	for _, variable := range [][2]string{
		{"MOD_NAME", module}, {"FUNC_HANDLER", handler}, {"FUNC_TIMEOUT", strconv.FormatFloat(timeout.Seconds(), 'f', -1, 64)},
		{"FUNC_RUNTIME", fn.Spec.Runtime}, {"FUNC_MEMORY_LIMIT", main.Resources.Limits.Memory().String()},
	} {
		main.Env = append(main.Env, corev1.EnvVar{Name: variable[0], Value: literal(variable[1])})
	}
	main.Env = append(main.Env, corev1.EnvVar{Name: "FUNC_PORT", Value: "$(PORT)"})
	template.Spec.PodSpec = *m.pod
	err := m.setScaling(template.Annotations, deployment.Spec.Replicas, defaults)
	return service, m.warnings, err
}

// Workshop returns a revision that describes where a function is built: its variables, volumes
// and nodes, and the resources of its first init container.
func Workshop(fn *functions.Function, image string) (*servingv1.Revision, error) {
	deployment, err := Deployment(&fn.Spec)
	if err != nil {
		return nil, err
	}
	m := &mapping{fn: fn, pod: &deployment.Spec.Template.Spec}
	m.adaptPod()
	main := &m.pod.Containers[0]
	revision := &servingv1.Revision{ObjectMeta: metav1.ObjectMeta{Namespace: fn.Namespace, Name: fn.Name + "-build", Labels: fn.Labels}}
	revision.Spec.PodSpec = corev1.PodSpec{
		ImagePullSecrets: m.pod.ImagePullSecrets, Volumes: m.pod.Volumes, ServiceAccountName: m.pod.ServiceAccountName,
		HostAliases: m.pod.HostAliases, DNSPolicy: m.pod.DNSPolicy, DNSConfig: m.pod.DNSConfig,
		NodeSelector: m.pod.NodeSelector, Tolerations: m.pod.Tolerations, RuntimeClassName: m.pod.RuntimeClassName,
		Containers: []corev1.Container{{
			Name: "build", Image: image, ImagePullPolicy: main.ImagePullPolicy,
			Env: main.Env, EnvFrom: main.EnvFrom, VolumeMounts: main.VolumeMounts, Resources: m.buildResources,
		}},
	}
	if affinity := m.pod.Affinity; affinity != nil && affinity.NodeAffinity != nil { // the rest is about its instances
		revision.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	return revision, nil
}

// Owner returns the name of the Function that owns a Service, or "".
func Owner(service metav1.Object) string {
	if owner := metav1.GetControllerOfNoCopy(service); owner != nil && owner.Kind == "Function" && owner.APIVersion == functions.GroupVersion.String() {
		return owner.Name
	}
	return ""
}

// A mapping turns one function's Pod into a revision's.
type mapping struct {
	fn             *functions.Function
	pod            *corev1.PodSpec
	buildResources corev1.ResourceRequirements
	warnings       []string
}

func (m *mapping) warn(format string, args ...any) {
	m.warnings = append(m.warnings, fmt.Sprintf(format, args...))
}

var routingAnnotations = append([]string{servingv1.RolloutDurationAnnotation, servingv1.RolloutDurationCamelAnnotation}, settings.RouteAnnotations...)

// placeMetadata gives the Service what is about routing, and its template the rest.
func placeMetadata(service *servingv1.Service, fn *functions.Function, deployment *appsv1.Deployment) {
	template := &service.Spec.Template
	service.Labels, service.Annotations = map[string]string{}, map[string]string{}
	template.Labels, template.Annotations = map[string]string{}, map[string]string{}
	maps.Copy(service.Labels, fn.Labels)
	service.Labels[functions.CreatedByLabel], service.Labels[functions.FunctionLabel] = functions.CreatedBy, fn.Name
	for _, meta := range []*metav1.ObjectMeta{&deployment.ObjectMeta, &deployment.Spec.Template.ObjectMeta, &fn.ObjectMeta} {
		maps.Copy(template.Labels, meta.Labels)
		for key, value := range meta.Annotations {
			switch {
			case key == corev1.LastAppliedConfigAnnotation:
			case strings.HasPrefix(key, "networking.knative.dev/"), slices.Contains(routingAnnotations, key), settings.IsPolicy(key):
				service.Annotations[key] = value
			default:
				template.Annotations[key] = value
			}
		}
	}
	maps.Copy(template.Labels, service.Labels)
	if visibility, ok := template.Labels[servingv1.VisibilityLabel]; ok {
		service.Labels[servingv1.VisibilityLabel] = visibility
		delete(template.Labels, servingv1.VisibilityLabel)
	}
}
