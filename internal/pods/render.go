package pods

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// FormatVersion returns a version as a resourceVersion.
func FormatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

// render returns a Pod that shares no memory with the snapshot.
func (s *snapshot) render() *corev1.Pod {
	revision := s.pod.Revision
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: revision.Namespace, Name: s.pod.Name, UID: types.UID(s.pod.UID),
			ResourceVersion:   FormatVersion(s.version),
			CreationTimestamp: metav1.NewTime(s.created),
			Labels:            s.pod.Labels(),
			Annotations:       s.pod.Annotations(),
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: servingv1.GroupVersion.String(), Kind: "Revision", Name: revision.Name, UID: revision.UID, Controller: new(true),
			}},
		},
		Spec:   *revision.Spec.PodSpec.DeepCopy(),
		Status: s.status(),
	}
	spec := &pod.Spec
	spec.NodeName, spec.ServiceAccountName, spec.RestartPolicy = s.pod.NodeName, s.pod.ServiceAccount(), corev1.RestartPolicyAlways
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	for i := range spec.InitContainers {
		spec.InitContainers[i].Image = s.pod.Image(i)
	}
	for i := range spec.Containers {
		spec.Containers[i].Image = s.pod.Image(s.inits() + i)
	}
	for _, volume := range spec.Volumes {
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if token := source.ServiceAccountToken; token != nil { // kubectl counts on the default being there
				token.ExpirationSeconds = cmp.Or(token.ExpirationSeconds, new(int64(time.Hour/time.Second)))
			}
		}
	}
	grace := ptr.Deref(revision.Spec.TimeoutSeconds, 0)
	spec.TerminationGracePeriodSeconds = new(grace)
	if !s.stopping.IsZero() {
		pod.DeletionTimestamp = new(metav1.NewTime(s.stopping.Add(time.Duration(grace) * time.Second)))
		pod.DeletionGracePeriodSeconds = new(grace)
	}
	return pod
}

func (s *snapshot) status() corev1.PodStatus {
	status := corev1.PodStatus{
		Phase:      corev1.PodRunning,
		HostIP:     s.pod.HostIP,
		HostIPs:    []corev1.HostIP{{IP: s.pod.HostIP}},
		StartTime:  new(metav1.NewTime(s.created)),
		QOSClass:   s.qosClass(),
		Conditions: s.conditions(),
	}
	if s.pod.IP != "" {
		status.PodIP, status.PodIPs = s.pod.IP, []corev1.PodIP{{IP: s.pod.IP}}
	}
	for i, c := range s.containers {
		if c.ended == nil {
			status.Phase = corev1.PodPending
		}
		if i < s.inits() {
			status.InitContainerStatuses = append(status.InitContainerStatuses, s.containerStatus(i))
		} else {
			status.ContainerStatuses = append(status.ContainerStatuses, s.containerStatus(i))
		}
	}
	return status
}

func (c container) completed() bool {
	return c.state.Terminated != nil && c.state.Terminated.ExitCode == 0
}

func (s *snapshot) containerStatus(index int) corev1.ContainerStatus {
	c, spec := s.containers[index], s.spec(index)
	status := corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, ImageID: s.pod.Image(index),
		State: *c.state.DeepCopy(), LastTerminationState: *c.last.DeepCopy(),
		Ready:        c.ready || index < s.inits() && c.completed(),
		Started:      new(c.state.Running != nil && (spec.StartupProbe == nil || c.wasReady)),
		RestartCount: int32(c.restarts),
	}
	if c.state == (corev1.ContainerState{}) {
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		if s.inits() > 0 {
			status.State.Waiting.Reason = "PodInitializing"
		}
	}
	return status
}

func (s *snapshot) conditions() []corev1.PodCondition {
	initialized := s.created
	var incomplete, unready []string
	for i, c := range s.containers {
		switch {
		case i >= s.inits() && !c.ready:
			unready = append(unready, s.spec(i).Name)
		case i < s.inits() && !c.completed():
			incomplete = append(incomplete, s.spec(i).Name)
		case i == s.inits()-1:
			initialized = c.state.Terminated.FinishedAt.Time
		}
	}
	condition := func(kind corev1.PodConditionType, since time.Time, reason string, awaited []string) corev1.PodCondition {
		c := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}
		if len(awaited) > 0 {
			c.Status, c.Reason, c.Message = corev1.ConditionFalse, reason, "Waiting for "+strings.Join(awaited, ", ")+"."
		}
		return c
	}
	placed := condition(corev1.PodReadyToStartContainers, s.placed, "", nil)
	if s.placed.IsZero() {
		placed = condition(placed.Type, s.created, "", []string{"images, network and volumes"})
	}
	return []corev1.PodCondition{
		placed,
		condition(corev1.PodInitialized, initialized, "ContainersNotInitialized", incomplete),
		condition(corev1.PodReady, s.readySince, "ContainersNotReady", unready),
		condition(corev1.ContainersReady, s.readySince, "ContainersNotReady", unready),
		condition(corev1.PodScheduled, s.created, "", nil),
	}
}

func (s *snapshot) qosClass() corev1.PodQOSClass {
	asks, exact := false, true
	for i := range s.containers {
		resources := s.spec(i).Resources
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			limit, request := resources.Limits[name], resources.Requests[name]
			asks = asks || !limit.IsZero() || !request.IsZero()
			exact = exact && !limit.IsZero() && (request.IsZero() || request.Equal(limit))
		}
	}
	switch {
	case exact:
		return corev1.PodQOSGuaranteed
	case asks:
		return corev1.PodQOSBurstable
	}
	return corev1.PodQOSBestEffort
}
