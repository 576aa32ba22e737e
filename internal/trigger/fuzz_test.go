package trigger

import (
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/delivery"
)

// A duration that is taken lies within its bounds.
func FuzzDeliveryDuration(f *testing.F) {
	for _, text := range []string{"PT0.5S", "PT1H", "P0DT59M60S", "-PT1S"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if policy, err := Policy(&eventingv1.DeliverySpec{BackoffDelay: text}); err == nil && (policy.Delay < 0 || policy.Delay > delivery.MaxDelay) {
			t.Errorf("got %v", policy.Delay)
		}
	})
}
