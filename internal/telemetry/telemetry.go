// Package telemetry serves a process's metrics in Prometheus's format. Nothing is counted here: each scrape
// reads what the pools, the gateway and the delivery engine keep. A name that begins with kn_ or http_ is
// Knative's, as its exporter for Prometheus spells it. No name or label may change.
package telemetry

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rouse.dev/rouse/internal/measure"
)

// A scrape that has stopped reading keeps its place among mostScrapes for scrapePatience.
const mostScrapes, scrapePatience = 4, 20 * time.Second

// Metrics are those of one process. Parts may be added while they are served.
type Metrics struct {
	// registry is not the default one, which the libraries of the API server and etcd fill.
	registry *prometheus.Registry

	mu     sync.Mutex
	others prometheus.Gatherers
}

// New returns the metrics of the process itself.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves them.
func (m *Metrics) Handler() http.Handler {
	limited := promhttp.HandlerFor(prometheus.GathererFunc(m.gather), promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(scrapePatience))
		defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
		limited.ServeHTTP(w, r)
	})
}

func (m *Metrics) add(collect func(scrape)) { m.registry.MustRegister(collector(collect)) }

// A collector describes nothing ahead, so the registry checks its metrics at each scrape.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc)      {}
func (c collector) Collect(to chan<- prometheus.Metric) { c(scrape{to: to}) }

// A scrape takes the metrics of one thing, whose labels come before each one's own.
type scrape struct {
	to     chan<- prometheus.Metric
	labels []string
}

func (s scrape) of(labels ...string) scrape { return scrape{s.to, labels[:len(labels):len(labels)]} }

func (s scrape) gauge(metric *prometheus.Desc, value float64, labels ...string) {
	s.to <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, append(s.labels, labels...)...)
}

// untyped is for a gauge whose name Knative ends in _count. By Prometheus's rules that is a part of a histogram.
func (s scrape) untyped(metric *prometheus.Desc, value float64) {
	s.to <- prometheus.MustNewConstMetric(metric, prometheus.UntypedValue, value, s.labels...)
}

func (s scrape) counter(metric *prometheus.Desc, value float64, labels ...string) {
	s.to <- prometheus.MustNewConstMetric(metric, prometheus.CounterValue, value, append(s.labels, labels...)...)
}

func (s scrape) histogram(metric *prometheus.Desc, h *measure.Histogram, labels ...string) {
	buckets, below := make(map[float64]uint64, len(measure.Bounds)), uint64(0)
	for i, bound := range measure.Bounds {
		below += h.Counts[i]
		buckets[bound] = below
	}
	s.to <- prometheus.MustNewConstHistogram(metric, h.Count(), h.Seconds, buckets, append(s.labels, labels...)...)
}

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
