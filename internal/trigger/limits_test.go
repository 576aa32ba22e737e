package trigger

import (
	"strconv"
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func TestDeliveryMayReachEachLimit(t *testing.T) {
	for _, over := range []int{0, 1} {
		_, retry := Policy(&eventingv1.DeliverySpec{Retry: new(int32(1000 + over))})
		_, delay := Policy(&eventingv1.DeliverySpec{BackoffDelay: "PT1H" + strconv.Itoa(over) + "S"})
		_, timeout := Policy(&eventingv1.DeliverySpec{Timeout: "PT1H" + strconv.Itoa(over) + "S"})
		_, concurrency := Concurrency(map[string]string{eventingv1.ConcurrencyAnnotation: strconv.Itoa(1000 + over)}, 1)
		for name, err := range map[string]error{"retry": retry, "delay": delay, "timeout": timeout, "concurrency": concurrency} {
			if (err == nil) != (over == 0) {
				t.Errorf("%s, %d over its limit: %v", name, over, err)
			}
		}
	}
}
