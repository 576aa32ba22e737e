package server

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
)

// bounds are the histogram's buckets, in seconds.
var bounds = [...]float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, math.Inf(1)}

type series struct {
	calls, failures int64
	seconds         float64
	buckets         [len(bounds)]int64
}

type metrics struct {
	mu sync.Mutex
	// methods has the usual ones, and OTHER.
	methods map[string]*series
}

func (m *metrics) record(method string, took time.Duration, failed bool) {
	switch method {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE":
	default:
		method = "OTHER"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.methods[method]
	if s == nil {
		s = &series{}
		m.methods[method] = s
	}
	s.calls++
	s.seconds += took.Seconds()
	if failed {
		s.failures++
	}
	for i, bound := range bounds {
		if took.Seconds() <= bound {
			s.buckets[i]++
		}
	}
}

// text is in Prometheus's format.
func (m *metrics) text() string {
	var calls, failures, durations strings.Builder
	m.mu.Lock()
	defer m.mu.Unlock()
	for method, s := range m.methods {
		fmt.Fprintf(&calls, "function_calls_total{method=%q} %d\n", method, s.calls)
		fmt.Fprintf(&failures, "function_failures_total{method=%q} %d\n", method, s.failures)
		for i, bound := range bounds {
			fmt.Fprintf(&durations, "function_duration_seconds_bucket{method=%q,le=\"%g\"} %d\n", method, bound, s.buckets[i])
		}
		fmt.Fprintf(&durations, "function_duration_seconds_sum{method=%q} %g\n", method, s.seconds)
		fmt.Fprintf(&durations, "function_duration_seconds_count{method=%q} %d\n", method, s.calls)
	}
	return "# TYPE function_calls_total counter\n" + calls.String() +
		"# TYPE function_failures_total counter\n" + failures.String() +
		"# TYPE function_duration_seconds histogram\n" + durations.String()
}
