package telemetry

import (
	"io"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestOnlyItsOwnMetricsAreServed(t *testing.T) {
	foreign := prometheus.NewGauge(prometheus.GaugeOpts{Name: "of_a_library"})
	prometheus.MustRegister(foreign)
	defer prometheus.Unregister(foreign)
	server := httptest.NewServer(New().Handler())
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	for name, want := range map[string]bool{"go_goroutines": true, "process_open_fds": true, "of_a_library": false} {
		if regexp.MustCompile(`(?m)^`+name+` \d`).Match(text) != want {
			t.Errorf("%s is served: %v", name, !want)
		}
	}
}
