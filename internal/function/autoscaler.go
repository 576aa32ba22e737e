package function

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/quantity"
	"rouse.dev/rouse/internal/settings"
)

// The names of metrics.
const (
	MetricCPU    = "cpu"
	MetricMemory = "memory"
	MetricQPS    = "qps"
)

// Scaling is what a HorizontalPodAutoscaler asks for.
type Scaling struct {
	Name, Target string
	Min, Max     int
	Metrics      []Metric
	// Ignored names the parts that have no effect.
	Ignored []string
}

// A Metric is a target for each instance.
type Metric struct {
	Name string
	// Value is a quantity, or a percentage of the instance's request.
	Value   string
	Percent bool
}

// autoscaler has the fields of every version of a HorizontalPodAutoscaler.
type autoscaler struct {
	Metadata struct{ Name string }
	Spec     struct {
		ScaleTargetRef                 struct{ Name string }
		MinReplicas                    *int
		MaxReplicas                    int
		TargetCPUUtilizationPercentage *int
		Metrics                        []struct{ Resource, ContainerResource, Object, Pods, External *metricSource }
		Behavior                       map[string]any
	}
}

type metricSource struct {
	Name, MetricName                              string
	Metric                                        struct{ Name string }
	TargetAverageUtilization                      *int
	TargetValue, TargetAverageValue, AverageValue *quantity.Guarded
	Target                                        struct {
		AverageUtilization  *int
		Value, AverageValue *quantity.Guarded
	}
}

// Autoscaler reads a HorizontalPodAutoscaler of any version from JSON. It returns nil for one that
// lacks a name or a target, as Kubeless writes when there is none.
func Autoscaler(raw []byte) (*Scaling, error) {
	var hpa autoscaler
	if err := json.Unmarshal(raw, &hpa); err != nil && len(raw) > 0 {
		return nil, fmt.Errorf("the autoscaler cannot be read: %w", err)
	}
	spec := &hpa.Spec
	s := &Scaling{Name: hpa.Metadata.Name, Target: spec.ScaleTargetRef.Name, Min: ptr.Deref(spec.MinReplicas, 1), Max: spec.MaxReplicas}
	if s.Name == "" || s.Target == "" {
		return nil, nil
	}
	if s.Min < 0 || s.Max < max(s.Min, 1) {
		return nil, fmt.Errorf("the autoscaler's minReplicas is %d and its maxReplicas %d: the second must be at least 1, and at least the first", s.Min, s.Max)
	}
	for i, entry := range spec.Metrics {
		source := cmp.Or(entry.Resource, entry.ContainerResource, entry.Object, entry.Pods, entry.External, &metricSource{})
		name := cmp.Or(source.Name, source.MetricName, source.Metric.Name)
		if strings.HasPrefix(name, "function_calls") {
			name = MetricQPS
		}
		percent := cmp.Or(source.TargetAverageUtilization, source.Target.AverageUtilization)
		amount := cmp.Or(source.TargetAverageValue, source.AverageValue, source.Target.AverageValue, source.TargetValue, source.Target.Value)
		switch {
		case name != MetricCPU && name != MetricMemory && name != MetricQPS:
			s.Ignored = append(s.Ignored, fmt.Sprintf("metric %.100q (cpu, memory and function_calls are measured)", name))
		case percent != nil && *percent > 0 && name != MetricQPS:
			s.Metrics = append(s.Metrics, Metric{name, strconv.Itoa(*percent), true})
		case amount != nil && amount.Sign() > 0:
			s.Metrics = append(s.Metrics, Metric{name, amount.String(), false})
		default:
			return nil, fmt.Errorf("the autoscaler's metrics[%d] needs a target above 0", i)
		}
	}
	if len(spec.Metrics) == 0 {
		s.Metrics = []Metric{{MetricCPU, strconv.Itoa(ptr.Deref(spec.TargetCPUUtilizationPercentage, 80)), true}}
	}
	if len(spec.Behavior) > 0 {
		s.Ignored = append(s.Ignored, "behavior (the annotation "+settings.ScalingPrefix+"window sets the pace)")
	}
	return s, nil
}

// setScaling follows the autoscaler. Without one, the replicas are the least scale, unless an annotation gives that.
func (m *mapping) setScaling(annotations map[string]string, replicas *int32, defaults *settings.Defaults) error {
	const path = "spec.horizontalPodAutoscaler"
	var scaling *Scaling
	var err error
	if raw := m.fn.Spec.HorizontalPodAutoscaler; raw != nil {
		if scaling, err = Autoscaler(raw.Raw); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if scaling == nil && strings.Contains(string(raw.Raw), `"metrics":[{`) {
			m.warn("%s has no effect without both metadata.name and spec.scaleTargetRef.name", path)
		}
	}
	if scaling == nil {
		if replicas != nil && *replicas != 0 {
			const key = settings.ScalingPrefix + "min-scale"
			annotations[key] = cmp.Or(annotations[key], annotations[settings.ScalingPrefix+"minScale"], strconv.Itoa(int(*replicas)))
		}
		return nil
	}
	for _, part := range scaling.Ignored {
		m.warn("%s: its %s has no effect", path, part)
	}
	if err := scaling.annotate(annotations, requests(m.pod.Containers, defaults)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// annotate writes the scaling into a template's annotations. Requests alone go to the class that
// reacts to them at once.
func (s *Scaling) annotate(annotations map[string]string, requests map[string]float64) error {
	set := func(name, value string) { annotations[settings.ScalingPrefix+name] = value }
	set("min-scale", strconv.Itoa(s.Min))
	set("max-scale", strconv.Itoa(s.Max))
	var extra []string
	for i, metric := range s.Metrics {
		name, target, err := metric.target(requests[metric.Name])
		if err != nil {
			return err
		}
		if text := strconv.FormatFloat(target, 'f', -1, 64); i > 0 {
			extra = append(extra, name+"="+text)
		} else {
			set("metric", name)
			set("target", text)
		}
	}
	switch {
	case len(s.Metrics) == 1 && s.Metrics[0].Name == MetricQPS:
		set("class", "kpa.autoscaling.knative.dev")
		set("target-utilization-percentage", "100")
	case len(s.Metrics) > 0:
		set("class", "hpa.autoscaling.knative.dev")
	}
	if len(extra) > 0 {
		annotations[settings.ExtraTargetsAnnotation] = strings.Join(extra, ",")
	}
	return nil
}

// target is in the annotations' units: percent of the CPU request or else of one core, MiB, and
// requests a second.
func (m Metric) target(request float64) (metric string, target float64, err error) {
	amount, err := quantity.Parse(m.Value)
	switch target = amount.AsApproximateFloat64(); {
	case m.Name == MetricQPS:
		return "rps", target, err
	case m.Name == MetricCPU && !m.Percent:
		target *= 100 / cmp.Or(request, 1)
	case m.Name == MetricMemory && !m.Percent:
		target /= 1 << 20
	case m.Name == MetricMemory && request == 0:
		return "", 0, fmt.Errorf("the autoscaler asks for %s%% of the memory request, and there is none: set one (--memory), or give the target as an averageValue", m.Value)
	case m.Name == MetricMemory:
		target *= request / 100 / (1 << 20)
	}
	return m.Name, target, err
}

// requests returns what an instance will ask for, by metric: the scaler measures all of its containers.
func requests(containers []corev1.Container, defaults *settings.Defaults) map[string]float64 {
	sums := map[string]float64{}
	for _, container := range containers {
		resources := container.Resources.DeepCopy()
		defaults.FillResources(resources)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			sums[string(name)] += cmp.Or(resources.Requests.Name(name, "").AsApproximateFloat64(), resources.Limits.Name(name, "").AsApproximateFloat64())
		}
	}
	return sums
}
