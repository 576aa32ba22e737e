package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// workqueueNames has Knative's name for each of controller-runtime's that is served.
var workqueueNames = map[string]string{
	"workqueue_depth":                  "kn_workqueue_depth",
	"workqueue_adds_total":             "kn_workqueue_adds_total",
	"workqueue_retries_total":          "kn_workqueue_retries_total",
	"workqueue_queue_duration_seconds": "kn_workqueue_queue_duration_seconds",
	"workqueue_work_duration_seconds":  "kn_workqueue_process_duration_seconds",
}

// AddWorkqueues adds those of the controllers, from controller-runtime's registry.
func (m *Metrics) AddWorkqueues(from prometheus.Gatherer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.others = append(m.others, prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := from.Gather()
		families = slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return workqueueNames[family.GetName()] == "" })
		for _, family := range families {
			family.Name = new(workqueueNames[family.GetName()])
		}
		return families, err
	}))
}

func (m *Metrics) gather() ([]*dto.MetricFamily, error) {
	m.mu.Lock()
	all := append(prometheus.Gatherers{m.registry}, m.others...)
	m.mu.Unlock()
	return all.Gather()
}
