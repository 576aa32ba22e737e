package settings

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"rouse.dev/rouse/internal/scale"
)

// ExtraTargetsAnnotation gives the HPA class further metrics, as in "memory=200,rps=50".
const ExtraTargetsAnnotation = "rouse.dev/extra-targets"

// Kubernetes's defaults.
const (
	defaultCPUPercent = 80
	defaultDownWindow = 5 * time.Minute
)

// requestOnly are the annotations that the HPA class has no use for.
var requestOnly = strings.Fields(`target-utilization-percentage panic-window-percentage panic-threshold-percentage
	scale-down-delay scale-to-zero-pod-retention-period metric-aggregation-algorithm`)

// hpa returns the rules of the HPA class. The CPU target is a share of one core, to be multiplied
// by the cores that the revision requests.
func (r *scalingReader) hpa(metric string, target float64, windowGiven bool) scale.HPA {
	rules := scale.HPA{DownWindow: defaultDownWindow}
	if windowGiven {
		rules.UpWindow, rules.DownWindow = r.StableWindow, r.StableWindow
	}
	switch known := setTarget(&rules.Targets, metric, target); {
	case !known:
		r.warn("%smetric: %q is not measured; use cpu, memory, concurrency or rps", ScalingPrefix, metric)
	case target == 0 && metric != "cpu":
		r.warn("%smetric has no effect without %[1]starget", ScalingPrefix)
	case metric == "cpu":
		setTarget(&rules.Targets, metric, cmp.Or(target, defaultCPUPercent))
	}
	if value, ok := r.annotations[ExtraTargetsAnnotation]; ok {
		if err := extraTargets(&rules.Targets, value); err != nil {
			r.refuse(ExtraTargetsAnnotation, "%v", err)
		}
	}
	if !rules.On() {
		setTarget(&rules.Targets, "cpu", defaultCPUPercent)
	}
	for _, name := range requestOnly {
		if key := r.read(name, func(string) error { return nil }); key != "" {
			r.warn("%s has no effect in the class %s", key, classHPA)
		}
	}
	return rules
}

func setTarget(targets *scale.Load, metric string, target float64) (known bool) {
	switch metric {
	case "cpu":
		targets.CPU = target / 100
	case "memory":
		targets.Memory = target * (1 << 20)
	case string(scale.Concurrency):
		targets.Concurrency = target
	case string(scale.RPS):
		targets.RPS = target
	default:
		return false
	}
	return true
}

func extraTargets(targets *scale.Load, value string) error {
	for entry := range strings.SplitSeq(value, ",") {
		metric, text, _ := strings.Cut(entry, "=")
		var target float64
		if number(&target, minTarget, unbounded)(strings.TrimSpace(text)) != nil || !setTarget(targets, strings.TrimSpace(metric), target) {
			return errors.New(`must list METRIC=TARGET, as in "memory=200,rps=50", with the metrics cpu, memory, concurrency and rps`)
		}
	}
	return nil
}
