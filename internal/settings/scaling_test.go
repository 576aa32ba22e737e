package settings

import (
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/scale"
)

// pairs reads "a=1 b=2", and puts prefix before each key.
func pairs(prefix, text string) data {
	out := data{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		out[prefix+key] = value
	}
	return out
}

func TestScalingRules(t *testing.T) {
	type rules = scale.Settings
	for _, tt := range []struct {
		config, annotations string
		concurrency         int64
		change              func(*rules)
	}{
		{"", "", 0, func(*rules) {}},
		{"", "", 10, func(r *rules) { r.Target = 7 }},
		{"", "", 200, func(r *rules) { r.Target = 140 }},
		{"", "target=50", 10, func(r *rules) { r.Target = 7 }},
		{"", "target=5 targetUtilizationPercentage=100", 10, func(r *rules) { r.Target = 5 }},
		{"", "target=0.01", 0, func(r *rules) { r.Target = 0.01 }},
		{"", "metric=rps", 10, func(r *rules) { r.Metric, r.Target = scale.RPS, 140 }},
		{"", "metric=rps target=50", 10, func(r *rules) { r.Metric, r.Target = scale.RPS, 35 }},
		{"", "minScale=1 min-scale=2 maxScale=5 initialScale=3 activation-scale=4", 0, func(r *rules) { r.Min, r.Max, r.Initial, r.Activation = 2, 5, 3, 4 }},
		{"", "window=6s panicWindowPercentage=1", 0, func(r *rules) { r.StableWindow, r.PanicWindow = 6*time.Second, time.Second }},
		{"", "panic-threshold-percentage=150 metricAggregationAlgorithm=weightedExponential", 0, func(r *rules) { r.PanicThreshold, r.Weighted = 1.5, true }},
		{"", "scale-down-delay=1m scale-to-zero-pod-retention-period=5s", 0, func(r *rules) { r.DownDelay, r.Retention = time.Minute, 5*time.Second }},
		{"", "class=" + classHPA + " metric=cpu target=10", 0, func(r *rules) {
			r.Min, r.HPA = 1, scale.HPA{Targets: scale.Load{CPU: 0.1}, DownWindow: 5 * time.Minute}
		}},
		{"", "class=" + classHPA + " metric=memory target=10 window=60s", 0, func(r *rules) {
			r.Min, r.HPA = 1, scale.HPA{Targets: scale.Load{Memory: 10 << 20}, UpWindow: time.Minute, DownWindow: time.Minute}
		}},
		{"enable-scale-to-zero=false max-scale-up-rate=3", "", 0, func(r *rules) { r.Min, r.UpRate = 1, 3 }},
		{"allow-zero-initial-scale=true", "initial-scale=0", 0, func(r *rules) { r.Initial = 0 }},
		{"max-scale-limit=8", "initial-scale=20", 0, func(r *rules) { r.Max, r.Initial = 8, 8 }},
		{"max-scale=2", "min-scale=3", 0, func(r *rules) { r.Min, r.Max = 3, 3 }},
		{"min-scale=3", "max-scale=2", 0, func(r *rules) { r.Min, r.Max = 2, 2 }},
	} {
		want := rules{
			Metric: scale.Concurrency, Target: 70, StableWindow: time.Minute, PanicWindow: 6 * time.Second,
			PanicThreshold: 2, UpRate: 1000, DownRate: 2, Initial: 1,
		}
		tt.change(&want)
		s := mustParse(t, configMaps{"config-autoscaler": pairs("", tt.config)})
		if got, errs := s.Scaling(pairs(ScalingPrefix, tt.annotations), tt.concurrency); got != want || len(errs) > 0 {
			t.Errorf("%q, %q:\n got %+v, %v\nwant %+v", tt.config, tt.annotations, got, errs, want)
		}
	}
}

func TestAWrongScalingAnnotationIsNamedAndLeavesUsableRules(t *testing.T) {
	s := mustParse(t, configMaps{"config-autoscaler": {"max-scale-limit": "10"}})
	// In each row the first annotation is the one at fault.
	for _, row := range []string{
		"class=other.knative.dev", "metric=cpu", "metric= class=" + classHPA, "target=0", "target=NaN", "target=Inf",
		"target-utilization-percentage=101", "targetBurstCapacity=-0.5", "min-scale=-1", "minScale=two", "min-scale=11",
		"max-scale=0", "max-scale=11", "max-scale=2 min-scale=3", "initial-scale=0", "activation-scale=1",
		"activation-scale=4 max-scale=3", "activation-scale=2 min-scale=3", "window=5s", "window=6500ms", "window=60",
		"panic-window-percentage=0", "panic-threshold-percentage=109", "scale-down-delay=2h",
		"scale-to-zero-pod-retention-period=-1s", "metric-aggregation-algorithm=median",
	} {
		key, _, _ := strings.Cut(row, "=")
		got, errs := s.Scaling(pairs(ScalingPrefix, row), 0)
		if len(errs) != 1 || errs[0].Field != ScalingPrefix+key || !strings.HasPrefix(errs[0].Detail, "must be") {
			t.Errorf("%s: got %v", row, errs)
		}
		if got.Target != 70 || got.StableWindow != time.Minute || got.Min > got.Max || got.Max > 10 || got.Initial != 1 {
			t.Errorf("%s left the rules %+v", row, got)
		}
	}
}

func TestScalingWarnings(t *testing.T) {
	for row, want := range map[string]string{
		"min-scale=1 maxScale=2":         "",
		"min-scael=1":                    "min-scael is not a known annotation",
		"targetBurstCapacity=-1":         "targetBurstCapacity has no effect",
		"metric=queue class=" + classHPA: "is not measured",
		"class=scaler.example.test":      "not built in",
	} {
		got := strings.Join(Default("localhost").ScalingWarnings(pairs(ScalingPrefix, row)), "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", row, got, want)
		}
	}
}
