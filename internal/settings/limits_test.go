package settings

import (
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func TestAnAnnotationMayReachEachBound(t *testing.T) {
	s := mustParse(t, configMaps{"config-autoscaler": {"max-scale-limit": "50"}})
	for _, c := range [][3]string{
		{ScalingPrefix + "window", "6s", "5s"}, {ScalingPrefix + "window", "1h", "1h1s"},
		{ScalingPrefix + "panic-window-percentage", "1", "0.99"}, {ScalingPrefix + "panic-window-percentage", "100", "100.01"},
		{ScalingPrefix + "panic-threshold-percentage", "110", "109.99"}, {ScalingPrefix + "panic-threshold-percentage", "1000", "1000.01"},
		{ScalingPrefix + "target-utilization-percentage", "1", "0.99"}, {ScalingPrefix + "target-utilization-percentage", "100", "100.01"},
		{ScalingPrefix + "target", "0.01", "0.009"}, {ScalingPrefix + "initial-scale", "1", "0"}, {ScalingPrefix + "activation-scale", "2", "1"},
		{ScalingPrefix + "min-scale", "50", "51"}, {ScalingPrefix + "max-scale", "50", "51"},
		{ScalingPrefix + "scale-down-delay", "1h", "1h1s"}, {ScalingPrefix + "scale-to-zero-pod-retention-period", "1h", "1h1ms"},
		{servingv1.AsyncRetryAnnotation, "1000", "1001"}, {eventingv1.ConcurrencyAnnotation, "1000", "1001"},
	} {
		for value, want := range map[string]int{c[1]: 0, c[2]: 1} {
			_, scaling := s.Scaling(data{c[0]: value}, 0)
			if _, routing := s.Routing(data{c[0]: value}); len(scaling)+len(routing) != want {
				t.Errorf("%s of %s: %v %v", c[0], value, scaling, routing)
			}
		}
	}
}
