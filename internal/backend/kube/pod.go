package kube

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/mutual"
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

// render returns an instance's Pod. With restricted set, it fills in what the user has left unsaid of
// that security level.
func (b *Backend) render(model *workload.Pod, hop hop, restricted bool) *corev1.Pod {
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
	callTimeout, _ := time.ParseDuration(revision.Annotations[functions.CallTimeoutAnnotation])
	if callTimeout > 0 {
		timeout = callTimeout
	}
	spec.TerminationGracePeriodSeconds = new(int64(timeout/time.Second) + shortGrace)
	spec.RuntimeClassName = cmp.Or(spec.RuntimeClassName, b.Settings().Cluster.RuntimeClass(revision.Labels))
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
	relayed := map[string]*probe.Probe{}
	for i := range spec.Containers {
		adaptLifecycle(&spec.Containers[i], &revision.Spec, relayed)
	}
	// It is started last, so the others run by the time that it speaks.
	spec.Containers = append(spec.Containers, b.sidecar(nameOf(pod), &revision.Spec, sidecar.Spec{Timeout: timeout, Calls: callTimeout > 0, Relayed: relayed, OnlyTLS: hop == tlsOnly}))
	keepContract(spec, &revision.Spec)
	b.Finish(pod, revision)
	return pod
}

// keepContract gives the programs what they have on one machine and a cluster does not promise: any
// port, and a /tmp to write in.
func keepContract(spec *corev1.PodSpec, revision *servingv1.RevisionSpec) {
	if port, _ := revision.Port(); port < 1024 && !spec.HostNetwork {
		spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
		spec.SecurityContext.Sysctls = append(spec.SecurityContext.Sysctls, corev1.Sysctl{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"})
	}
	for i := range revision.Containers {
		c := &spec.Containers[i]
		if c.SecurityContext != nil && ptr.Deref(c.SecurityContext.ReadOnlyRootFilesystem, false) &&
			!slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/tmp" }) {
			name := "rouse-tmp-" + strconv.Itoa(i)
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/tmp"})
		}
	}
}

func toSidecar(path string) *corev1.HTTPGetAction {
	return &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(sidecar.AdminPort)}
}

// adaptLifecycle holds SIGTERM back during the drain. It has the kubelet's probes over the network go
// through the sidecar, and adds those to relayed.
func adaptLifecycle(c *corev1.Container, spec *servingv1.RevisionSpec, relayed map[string]*probe.Probe) {
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: toSidecar(sidecar.DrainedPath)}}
	if c.Name == spec.ServingContainer().Name {
		port, _ := spec.Port()
		c.Ports = []corev1.ContainerPort{{Name: "user-port", ContainerPort: port}}
		if !isExec(c.ReadinessProbe) {
			c.ReadinessProbe = nil // the sidecar runs it unasked
		}
	}
	own := workload.Probes(c)
	relay := func(kind string, p *corev1.Probe, original *probe.Probe) {
		if p.Exec == nil {
			relayed[c.Name+"/"+kind] = original
			p.ProbeHandler, p.TimeoutSeconds = corev1.ProbeHandler{HTTPGet: toSidecar(sidecar.ProbePath + c.Name + "/" + kind)}, max(p.TimeoutSeconds, 1)+1
		}
	}
	if p := c.ReadinessProbe; p != nil {
		p.PeriodSeconds = cmp.Or(p.PeriodSeconds, 1)
		relay("readiness", p, own.Readiness)
	}
	if p := c.LivenessProbe; p != nil {
		// As on one machine, a program that has had no time to listen is not dead.
		p.InitialDelaySeconds = max(p.InitialDelaySeconds, cmp.Or(p.PeriodSeconds, 10))
		p.TerminationGracePeriodSeconds = cmp.Or(p.TerminationGracePeriodSeconds, new(int64(shortGrace)))
		relay("liveness", p, own.Liveness)
	}
	if p := c.StartupProbe; p != nil {
		p.TerminationGracePeriodSeconds = cmp.Or(p.TerminationGracePeriodSeconds, new(int64(shortGrace)))
		relay("startup", p, own.Startup)
	}
}

// sidecar completes a spec that has its timeout, its relayed probes and OnlyTLS.
func (b *Backend) sidecar(pod types.NamespacedName, revision *servingv1.RevisionSpec, spec sidecar.Spec) corev1.Container {
	port, h2c := revision.Port()
	probes := workload.Probes(revision.ServingContainer())
	overNetwork := func(p *probe.Probe) *probe.Probe {
		if p != nil && p.Exec != nil {
			return nil
		}
		return p
	}
	spec.Port, spec.H2C, spec.Limit, spec.Alone = uint16(port), h2c, int(ptr.Deref(revision.ContainerConcurrency, 0)), len(revision.Containers) == 1
	spec.Probes = probe.Probes{Startup: overNetwork(probes.Startup), Readiness: overNetwork(probes.Readiness)}
	spec.KeyDigest, spec.Notify = sidecar.Digest(b.derive("gateway", pod)), b.Notify
	spec.TLS = new(mutual.ForSidecar(b.derive("tls", pod)))
	spec.Sender = sidecar.Sender{Namespace: pod.Namespace, Pod: pod.Name, Token: b.derive("sidecar", pod)}
	text, _ := json.Marshal(spec) // it has nothing that JSON cannot hold
	period := int32(2)
	if kubeletDecides(revision) {
		period = 1
	}
	c := corev1.Container{
		Name: SidecarName, Image: b.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"/rouse-queue"},
		Env: []corev1.EnvVar{
			{Name: sidecar.SpecVariable, Value: strings.ReplaceAll(string(text), "$", "$$")},
			{Name: sidecar.AddressVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
			{Name: "GOMAXPROCS", Value: "4"}, // or its memory would grow with the node's cores
		},
		Ports:     []corev1.ContainerPort{{Name: "queue-port", ContainerPort: sidecar.Port}, {Name: "https-port", ContainerPort: sidecar.TLSPort}},
		Resources: *b.Settings().Cluster.Sidecar.DeepCopy(),
		// Notices bring the changes sooner. This is for the Pod's status, and for the next leader.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: toSidecar(sidecar.ReadyPath)},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: 3,
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext:          &corev1.SecurityContext{RunAsUser: new(int64(platformUser)), ReadOnlyRootFilesystem: new(true)},
	}
	workload.Harden(&c, nil, true)
	return c
}
