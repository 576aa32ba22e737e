package measure

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
)

func TestQuantiles(t *testing.T) {
	var h Histogram
	if got := h.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	for range 90 {
		h.Observe(10 * time.Millisecond) // a bound belongs to the bucket below it
	}
	for range 9 {
		h.Observe(300 * time.Millisecond)
	}
	h.Observe(time.Hour)
	for share, want := range map[float64]float64{0.45: 0.0075, 0.9: 0.01, 0.945: 0.375, 1: 60} {
		if got := h.Quantile(share); math.Abs(got-want) > 1e-9 {
			t.Errorf("the quantile %v is %v, want %v", share, got, want)
		}
	}
}

func TestAProgramCannotMakeAThousandSeries(t *testing.T) {
	var traffic Traffic
	for status := 999; status >= 100; status-- {
		traffic.Observe(Request{Status: status})
	}
	var all, errors uint64
	for status, timings := range traffic.Statuses {
		if all += timings.Whole.Count(); status.IsError() {
			errors += timings.Whole.Count()
		}
	}
	if len(traffic.Statuses) != exactStatuses+9 || all != 900 || errors != 500 {
		t.Errorf("%d statuses have %d requests and %d errors", len(traffic.Statuses), all, errors)
	}
	if got := Status(5).String() + " " + Status(503).String(); got != "5xx 503" {
		t.Error(got)
	}
	if !reflect.DeepEqual(traffic.Clone(), &traffic) {
		t.Error("a clone differs")
	}
}

func TestPartsThatWereSentAddUpToTheWhole(t *testing.T) {
	var whole, sum Traffic
	for _, r := range []Request{
		{Status: 200, Whole: 4 * time.Second, Queued: time.Second, Sent: true, Depth: backend.Frozen, Wake: time.Second},
		{Status: 200, Whole: time.Second, Sent: true},
		{Status: 503, Whole: 2 * time.Second, Queued: 2 * time.Second},
	} {
		var part, received Traffic
		whole.Observe(r)
		part.Observe(r)
		text, _ := json.Marshal(part)
		if err := json.Unmarshal(text, &received); err != nil {
			t.Fatal(err)
		}
		sum.Add(&received)
	}
	if !reflect.DeepEqual(whole, sum) || sum.Statuses[200].Program.Seconds != 4 || sum.Statuses[503].Program.Count() != 0 {
		t.Errorf("the sum is %+v, and the whole %+v", sum, whole)
	}
}
