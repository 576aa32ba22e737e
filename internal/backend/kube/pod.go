package kube

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/probe"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/workload"
)

// SidecarName is Knative's, which admission keeps from users' containers and which log filters know.
const SidecarName = "queue-proxy"

const (
	platformUser = 65532
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// kubeletDecides reports whether readiness depends on more than the sidecar can see.
func kubeletDecides(spec *servingv1.RevisionSpec) bool {
	main := spec.ServingContainer()
	return len(spec.Containers) > 1 || isExec(main.ReadinessProbe) || isExec(main.StartupProbe)
}

func isExec(p *corev1.Probe) bool { return p != nil && p.Exec != nil }

// render returns an instance's Pod. With restricted set, it says what the user has left unsaid of that security level.
func (b *Backend) render(model *workload.Pod, restricted bool) *corev1.Pod {
	revision := model.Revision
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: revision.Namespace, Name: model.Name, Labels: model.Labels(), Annotations: model.Annotations(),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(revision, servingv1.GroupVersion.WithKind("Revision"))},
		},
		Spec: *revision.Spec.PodSpec.DeepCopy(),
	}
	pod.Labels[ManagedLabel] = Managed
	pod.Annotations[safeToEvict] = cmp.Or(pod.Annotations[safeToEvict], "true")
	spec := &pod.Spec
	timeout := time.Duration(ptr.Deref(revision.Spec.TimeoutSeconds, b.Settings().Defaults.TimeoutSeconds)) * time.Second
	if call, _ := time.ParseDuration(revision.Annotations[functions.CallTimeoutAnnotation]); call > 0 {
		timeout = call
	}
	spec.TerminationGracePeriodSeconds = new(int64(timeout/time.Second) + shortGrace)
	if spec.Affinity == nil && spec.TopologySpreadConstraints == nil {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{servingv1.RevisionUIDLabel: string(revision.UID)}},
		}}
	}
	adapt := func(containers []corev1.Container, pins []servingv1.ContainerStatus) {
		for i := range containers {
			c := &containers[i]
			c.Image = pins[i].ImageDigest
			if !strings.Contains(c.Image, "@") { // the nodes have it, and no registry does
				c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
			}
			c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
			contract := model.Contract(c)
			for _, name := range slices.Backward(slices.Sorted(maps.Keys(contract))) { // first, so that $(PORT) expands
				c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{Name: name, Value: contract[name]})
			}
			if restricted {
				workload.Harden(c, spec.SecurityContext, true)
			}
		}
	}
	adapt(spec.InitContainers, revision.Status.InitContainerStatuses)
	adapt(spec.Containers, revision.Status.ContainerStatuses)
	for i := range spec.Containers {
		adaptLifecycle(&spec.Containers[i], &revision.Spec)
	}
	// It is started last, so the others run by the time that it speaks.
	spec.Containers = append(spec.Containers, b.sidecar(nameOf(pod), &revision.Spec, timeout))
	b.Finish(pod, revision)
	return pod
}

// adaptLifecycle leaves the kubelet the probes that the sidecar does not run, and holds SIGTERM back during the drain.
func adaptLifecycle(c *corev1.Container, spec *servingv1.RevisionSpec) {
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: sidecar.DrainedPath, Port: intstr.FromInt32(sidecar.AdminPort)},
	}}
	if p := c.ReadinessProbe; p != nil {
		p.PeriodSeconds = cmp.Or(p.PeriodSeconds, 1)
	}
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.StartupProbe} {
		if p != nil {
			p.TerminationGracePeriodSeconds = cmp.Or(p.TerminationGracePeriodSeconds, new(int64(shortGrace)))
		}
	}
	if c.Name != spec.ServingContainer().Name {
		return
	}
	port, _ := spec.Port()
	c.Ports = []corev1.ContainerPort{{Name: "user-port", ContainerPort: port}}
	if !isExec(c.ReadinessProbe) {
		c.ReadinessProbe = nil
	}
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.StartupProbe} {
		switch {
		case p == nil:
		case p.HTTPGet != nil:
			p.HTTPGet.Port = intstr.FromInt32(cmp.Or(p.HTTPGet.Port.IntVal, port))
		case p.TCPSocket != nil:
			p.TCPSocket.Port = intstr.FromInt32(cmp.Or(p.TCPSocket.Port.IntVal, port))
		case p.GRPC != nil:
			p.GRPC.Port = cmp.Or(p.GRPC.Port, port)
		}
	}
}

func (b *Backend) sidecar(pod types.NamespacedName, revision *servingv1.RevisionSpec, timeout time.Duration) corev1.Container {
	port, h2c := revision.Port()
	probes := workload.Probes(revision.ServingContainer())
	overNetwork := func(p *probe.Probe) *probe.Probe {
		if p != nil && p.Exec != nil {
			return nil
		}
		return p
	}
	spec, _ := json.Marshal(sidecar.Spec{ // it has nothing that JSON cannot hold
		Port: uint16(port), H2C: h2c, Limit: int(ptr.Deref(revision.ContainerConcurrency, 0)), Timeout: timeout + time.Second,
		Probes:    probe.Probes{Startup: overNetwork(probes.Startup), Readiness: overNetwork(probes.Readiness)},
		KeyDigest: sidecar.Digest(b.derive("gateway", pod)),
		Notify:    b.Notify, Sender: sidecar.Sender{Namespace: pod.Namespace, Pod: pod.Name, Token: b.derive("sidecar", pod)},
	})
	period := int32(2)
	if kubeletDecides(revision) {
		period = 1
	}
	c := corev1.Container{
		Name: SidecarName, Image: b.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"/rouse-queue"},
		Env: []corev1.EnvVar{
			{Name: sidecar.SpecVariable, Value: strings.ReplaceAll(string(spec), "$", "$$")},
			{Name: sidecar.AddressVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
			{Name: "GOMAXPROCS", Value: "4"}, // or its memory would grow with the node's cores
		},
		Ports:     []corev1.ContainerPort{{Name: "queue-port", ContainerPort: sidecar.Port}},
		Resources: *b.Settings().Cluster.Sidecar.DeepCopy(),
		// Notices bring the changes sooner. This is for the Pod's status, and for the next leader.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: sidecar.ReadyPath, Port: intstr.FromInt32(sidecar.AdminPort)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: 3,
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          &corev1.SecurityContext{RunAsUser: new(int64(platformUser)), ReadOnlyRootFilesystem: new(true)},
	}
	workload.Harden(&c, nil, true)
	return c
}
