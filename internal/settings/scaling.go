package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"rouse.dev/rouse/internal/scale"
)

// ScalingPrefix begins the key of every scaling annotation.
const ScalingPrefix = "autoscaling.knative.dev/"

const (
	classKPA = "kpa.autoscaling.knative.dev"
	classHPA = "hpa.autoscaling.knative.dev"

	minTarget          = 0.01
	minWindow          = 6 * time.Second
	defaultUtilization = 70
)

// olderAnnotations maps the name of an annotation to the one that it replaced.
var olderAnnotations = map[string]string{
	"min-scale":                          "minScale",
	"max-scale":                          "maxScale",
	"initial-scale":                      "initialScale",
	"target-utilization-percentage":      "targetUtilizationPercentage",
	"target-burst-capacity":              "targetBurstCapacity",
	"panic-window-percentage":            "panicWindowPercentage",
	"panic-threshold-percentage":         "panicThresholdPercentage",
	"scale-down-delay":                   "scaleDownDelay",
	"scale-to-zero-pod-retention-period": "scaleToZeroPodRetentionPeriod",
	"metric-aggregation-algorithm":       "metricAggregationAlgorithm",
}

// Scaling returns the scaling rules of a revision. Each error has the annotation's key as its
// Field, and what is allowed as its Detail. The rules are usable even then, as a stored
// revision may no longer suit the settings: a wrong value gives way to the default or the limit.
func (s *Settings) Scaling(annotations map[string]string, containerConcurrency int64) (scale.Settings, field.ErrorList) {
	r := newScalingReader(s, annotations)
	return r.rules(containerConcurrency), r.errs
}

// ScalingWarnings returns a sentence for each scaling annotation that is accepted but does not
// do what it does in Knative.
func (s *Settings) ScalingWarnings(annotations map[string]string) []string {
	r := newScalingReader(s, annotations)
	r.rules(0)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, ScalingPrefix) && !r.known[key] {
			r.warn("%s is not a known annotation, and is ignored", key)
		}
	}
	return r.warnings
}

// scalingReader lays a revision's annotations over its own copy of config-autoscaler.
type scalingReader struct {
	Autoscaler
	annotations map[string]string

	known    map[string]bool
	errs     field.ErrorList
	warnings []string
}

func newScalingReader(s *Settings, annotations map[string]string) *scalingReader {
	return &scalingReader{Autoscaler: s.Autoscaler, annotations: annotations, known: map[string]bool{}}
}

// read passes the annotation called name to set. It returns the key, in the spelling that
// was used, or "" if the annotation is absent or wrong.
func (r *scalingReader) read(name string, set setter) string {
	key, older := ScalingPrefix+name, ScalingPrefix+cmp.Or(olderAnnotations[name], name)
	r.known[key], r.known[older] = true, true
	value, ok := r.annotations[key]
	if !ok {
		key = older
		if value, ok = r.annotations[key]; !ok {
			return ""
		}
	}
	if err := set(value); err != nil {
		r.refuse(key, "%v", err)
		return ""
	}
	return key
}

func (r *scalingReader) refuse(key, format string, args ...any) {
	r.errs = append(r.errs, field.Invalid(field.NewPath(key), r.annotations[key], fmt.Sprintf(format, args...)))
}

func (r *scalingReader) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *scalingReader) rules(containerConcurrency int64) scale.Settings {
	r.read("class", class(&r.Class))
	if r.Class != classKPA && r.Class != classHPA {
		r.warn("%sclass: %q is not built in, so the revision scales on its requests", ScalingPrefix, r.Class)
	}
	windowKey := r.read("window", wholeSeconds(&r.StableWindow, minWindow, time.Hour))
	r.read("panic-window-percentage", number(&r.PanicWindow, 1, 100))
	r.read("panic-threshold-percentage", number(&r.PanicThreshold, 110, 1000))
	r.read("scale-down-delay", wholeSeconds(&r.DownDelay, 0, time.Hour))
	r.read("scale-to-zero-pod-retention-period", duration(&r.Retention, 0, time.Hour))
	if key := r.read("target-burst-capacity", burstCapacity); key != "" {
		r.warn("%s has no effect: the gateway always holds the requests that no instance has room for", key)
	}

	rules := scale.Settings{
		StableWindow:   r.StableWindow,
		PanicWindow:    max(time.Second, time.Duration(float64(r.StableWindow)*r.PanicWindow/100).Round(time.Second)),
		PanicThreshold: r.PanicThreshold / 100,
		UpRate:         r.UpRate,
		DownRate:       r.DownRate,
		DownDelay:      r.DownDelay,
		Retention:      r.Retention,
	}
	r.read("metric-aggregation-algorithm", choice(&rules.Weighted, map[string]bool{
		"linear": false, "weighted-exponential": true, "weightedExponential": true,
	}))
	metric, asked := r.metric()
	if r.Class == classHPA {
		rules.HPA = r.hpa(string(metric), asked, windowKey != "")
	} else if _, ok := r.annotations[ExtraTargetsAnnotation]; ok {
		r.refuse(ExtraTargetsAnnotation, "needs the class %s", classHPA)
	}
	rules.Metric, rules.Target = r.target(metric, asked, containerConcurrency)
	r.bounds(&rules)
	return rules
}

func (r *scalingReader) metric() (metric scale.Metric, asked float64) {
	metric = scale.Concurrency
	if r.Class == classHPA {
		metric = "cpu"
	}
	r.read("metric", func(value string) error {
		if m := scale.Metric(value); m == "" || r.Class == classKPA && m != scale.Concurrency && m != scale.RPS {
			return fmt.Errorf("must be concurrency or rps; other metrics need the class %s", classHPA)
		}
		metric = scale.Metric(value)
		return nil
	})
	r.read("target", number(&asked, minTarget, unbounded))
	return metric, asked
}

func (r *scalingReader) target(metric scale.Metric, asked float64, containerConcurrency int64) (scale.Metric, float64) {
	if metric != scale.Concurrency && metric != scale.RPS {
		// The target is in the unit of another metric, so it says nothing about requests.
		metric, asked = scale.Concurrency, 0
	}

	total, utilization := cmp.Or(asked, r.RPSTarget), float64(defaultUtilization)
	if metric == scale.Concurrency {
		total, utilization = cmp.Or(asked, r.ConcurrencyTarget), r.ConcurrencyUtilization
		if limit := float64(containerConcurrency); limit > 0 {
			total = min(cmp.Or(asked, limit), limit)
		}
	}
	r.read("target-utilization-percentage", number(&utilization, 1, 100))
	return metric, max(minTarget, total*utilization/100)
}

func (r *scalingReader) bounds(rules *scale.Settings) {
	rules.Min, rules.Max, rules.Initial = r.Min, r.defaultMax(), r.Initial
	ceiling := cmp.Or(r.MaxLimit, unbounded)
	minKey := r.read("min-scale", integer(&rules.Min, 0, ceiling))
	maxKey := r.read("max-scale", integer(&rules.Max, min(1, r.MaxLimit), ceiling))
	if rules.Max > 0 && rules.Min > rules.Max {
		// An annotation outranks a default that contradicts it.
		if maxKey == "" {
			rules.Max = rules.Min
		} else {
			if minKey != "" {
				r.refuse(maxKey, "must be at least min-scale (%d)", rules.Min)
			}
			rules.Min = rules.Max
		}
	}

	if key := r.read("initial-scale", integer(&rules.Initial, 0, unbounded)); rules.Initial == 0 && !r.AllowZeroInitial {
		r.refuse(key, "must be at least 1, unless allow-zero-initial-scale is true in config-autoscaler")
		rules.Initial = r.Initial
	}
	lowest, highest := 2, ceiling
	if minKey != "" {
		lowest = max(lowest, rules.Min)
	}
	if maxKey != "" && rules.Max > 0 {
		highest = rules.Max
	}
	r.read("activation-scale", func(value string) error {
		if integer(&rules.Activation, lowest, highest)(value) != nil {
			return errors.New("must be a whole number of at least 2, between min-scale and max-scale")
		}
		return nil
	})

	if !r.ScaleToZero || r.Class == classHPA {
		rules.Min = max(rules.Min, 1)
	}
	if rules.Max > 0 {
		rules.Initial, rules.Activation = min(rules.Initial, rules.Max), min(rules.Activation, rules.Max)
	}
}

// defaultMax is the bound of a revision without max-scale, which may not escape the limit.
func (a *Autoscaler) defaultMax() int { return cmp.Or(a.Max, a.MaxLimit) }

func class(to *string) setter {
	return func(value string) error {
		if value == "" || strings.HasSuffix(value, ".knative.dev") && value != classKPA && value != classHPA {
			return fmt.Errorf("must be %s, %s or a name outside knative.dev", classKPA, classHPA)
		}
		*to = value
		return nil
	}
}

func burstCapacity(value string) error {
	var n float64
	if number(&n, -1, unbounded)(value) != nil || n < 0 && n != -1 {
		return errors.New("must be a number of at least 0, or -1")
	}
	return nil
}
