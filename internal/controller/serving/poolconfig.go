package serving

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
)

// assumedMemory is what a container counts for in the budget if it says nothing of its memory.
const assumedMemory = 32 << 20

func poolConfig(revision *servingv1.Revision, settings *settings.Settings) pool.Config {
	spec := &revision.Spec
	seconds := func(field *int64) time.Duration { return time.Duration(ptr.Deref(field, 0)) * time.Second }
	limit := ptr.Deref(spec.ContainerConcurrency, 0)
	// Admission has checked the annotations. Where newer settings forbid one, the default stands in.
	rules, _ := settings.Scaling(revision.Annotations, limit)
	if revision.IsFailed() { // only an instance can show that it has recovered
		rules.Initial = max(rules.Initial, 1)
	}
	cores, memory := needs(spec)
	rules.HPA.Targets.CPU *= cores
	_, h2c := spec.Port()
	callTimeout, _ := time.ParseDuration(revision.Annotations[functions.CallTimeoutAnnotation])
	var function string
	if revision.Labels[functions.CreatedByLabel] == functions.CreatedBy {
		function = revision.Labels[servingv1.ServiceLabel]
	}
	// A service must ask, as programs written for Knative expect SIGTERM.
	idle := revision.Annotations[servingv1.IdleAnnotation]
	return pool.Config{
		Freeze:               idle == servingv1.IdleFreeze || idle == "" && function != "",
		CallTimeout:          max(callTimeout, 0),
		Function:             function,
		Configuration:        revision.Labels[servingv1.ConfigurationLabel],
		Service:              revision.Labels[servingv1.ServiceLabel],
		Limit:                int(limit),
		H2C:                  h2c,
		Timeout:              seconds(new(ptr.Deref(spec.TimeoutSeconds, settings.Defaults.TimeoutSeconds))),
		ResponseStartTimeout: seconds(spec.ResponseStartTimeoutSeconds),
		IdleTimeout:          seconds(spec.IdleTimeoutSeconds),
		Memory:               memory,
		Scale:                rules,
		Reachable:            reachable(revision),
		Proven:               revision.IsReady(),
	}
}

// needs returns what one instance asks for. As on Kubernetes a limit stands in for a request, and
// init containers count only where one needs more than the others together.
func needs(spec *servingv1.RevisionSpec) (cores float64, memory int64) {
	// No machine has as much, and sums of it cannot overflow.
	const most = 1 << 50
	memoryOf := func(r corev1.ResourceRequirements) int64 {
		return int64(min(most, cmp.Or(r.Requests.Memory().AsApproximateFloat64(), r.Limits.Memory().AsApproximateFloat64(), assumedMemory)))
	}
	for _, c := range spec.Containers {
		cores += cmp.Or(c.Resources.Requests.Cpu().AsApproximateFloat64(), c.Resources.Limits.Cpu().AsApproximateFloat64())
		memory = min(most, memory+memoryOf(c.Resources))
	}
	for _, c := range spec.InitContainers {
		memory = max(memory, memoryOf(c.Resources))
	}
	return cmp.Or(cores, 1), memory
}
