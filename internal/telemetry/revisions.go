package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/scale"
)

const namespaceLabel, statusLabel = "k8s_namespace_name", "http_response_status_code"

func ofRevision(name, help string, labels ...string) *prometheus.Desc {
	return metric(name, help, append([]string{namespaceLabel, "kn_service_name", "kn_configuration_name", "kn_revision_name"}, labels...)...)
}

// A revision has these for as long as a Route names it.
var (
	state       = ofRevision("rouse_revision_state", "1 for the state that the revision is in.", "state")
	podsDesired = ofRevision("kn_revision_pods_desired", "Instances that are wanted.")
	podsReady   = ofRevision("kn_revision_pods_count", "Instances that take requests.")
	requests    = ofRevision("rouse_requests_total", "Requests that have ended.", statusLabel)
	starts      = ofRevision("rouse_instance_starts_total", "Instances that have become ready, by the depth of sleep that they came from.", "depth")
	failures    = ofRevision("rouse_instance_failures_total", "Times that an instance has failed to run.")
)

// It has these only while it has been awake lately, so that thousands may sleep at little cost.
var (
	podsRequested   = ofRevision("kn_revision_pods_requested", "Instances that have had room to start.")
	podsNotReady    = ofRevision("kn_revision_pods_not_ready_count", "Instances that have started, and take no requests.")
	podsPending     = ofRevision("kn_revision_pods_pending_count", "Instances whose programs have yet to run.")
	podsTerminating = ofRevision("kn_revision_pods_terminating_count", "Instances that are draining or stopping.")
	panicMode       = ofRevision("kn_revision_panic_mode", "1 while the scaler is in panic mode.")
	changes         = ofRevision("rouse_scale_changes_total", "Decisions that have changed the wanted number of instances.", "direction")
	concurrency     = ofRevision("kn_revision_request_concurrency", "Requests that were queued or running, as a mean of two seconds.")
	queued          = ofRevision("kn_revision_request_queued", "Requests that wait for a slot.")
	active          = ofRevision("kn_revision_request_active", "Requests that an instance has.")
	wholeTime       = ofRevision("http_server_request_duration_seconds", "Time from a request's arrival to the end of its response.", statusLabel)
	programTime     = ofRevision("kn_serving_invocation_duration_seconds", "Time that an instance had a request.", statusLabel)
	queueTime       = ofRevision("rouse_queue_duration_seconds", "Time that a request waited for a slot.")
	wakeTime        = ofRevision("rouse_wake_duration_seconds", "Time that a request waited for an instance to start, by the depth of sleep.", "depth")
	cpu             = ofRevision("rouse_revision_cpu_seconds_total", "Processor time that the instances have used.")
	memory          = ofRevision("rouse_revision_memory_bytes", "Working set of the ready instances.")

	windows = map[scale.Metric]struct{ stable, panic, target *prometheus.Desc }{
		scale.Concurrency: {
			ofRevision("kn_revision_concurrency_stable", "Mean of the requests under way, over the stable window."),
			ofRevision("kn_revision_concurrency_panic", "Mean of the requests under way, over the panic window."),
			ofRevision("kn_revision_concurrency_target", "Requests under way that each instance should have."),
		},
		scale.RPS: {
			ofRevision("kn_revision_rps_stable_per_second", "Mean rate of requests, over the stable window."),
			ofRevision("kn_revision_rps_panic_per_second", "Mean rate of requests, over the panic window."),
			ofRevision("kn_revision_rps_target_per_second", "Rate of requests that each instance should have."),
		},
	}
)

// AddRevisions adds those of the pools that start instances.
func (m *Metrics) AddRevisions(pools *pool.Set) {
	m.add(func(s scrape) {
		for key, p := range pools.All() {
			if now := p.Snapshot(); now.Recent || now.Config.Reachable {
				s.of(key.Namespace, now.Config.Service, now.Config.Configuration, key.Name).revision(now, p.Totals())
			}
		}
	})
}

func (s scrape) revision(now pool.Snapshot, totals *pool.Totals) {
	s.gauge(state, 1, string(now.State))
	s.gauge(podsDesired, float64(now.Desired))
	s.untyped(podsReady, float64(now.Ready))
	// Prometheus sees no increase in a series that begins above 0.
	s.counter(failures, float64(totals.Failures))
	for _, depth := range []backend.Depth{backend.Frozen, backend.Prepared, backend.Cold} {
		s.counter(starts, float64(totals.Starts[depth]), string(depth))
	}
	for status, timings := range totals.Traffic.Statuses {
		s.counter(requests, float64(timings.Whole.Count()), status.String())
	}
	if now.Recent {
		for _, status := range []measure.Status{200, 500, 502, 503, 504} {
			if totals.Traffic.Statuses[status] == nil {
				s.counter(requests, 0, status.String())
			}
		}
		s.scaling(now, totals)
		s.timings(totals)
	}
}

func (s scrape) scaling(now pool.Snapshot, totals *pool.Totals) {
	s.gauge(podsRequested, float64(now.Started))
	s.untyped(podsNotReady, float64(now.Started-now.Ready))
	s.untyped(podsPending, float64(now.Creating))
	s.untyped(podsTerminating, float64(now.Ending))
	s.gauge(concurrency, float64(now.Latest.Concurrency))
	s.gauge(queued, float64(now.Queued))
	s.gauge(active, float64(now.Running))
	s.counter(changes, float64(totals.Rises), "up")
	s.counter(changes, float64(totals.Falls), "down")
	if window, known := windows[now.Config.Scale.Metric]; known && !now.Config.Scale.HPA.On() {
		s.gauge(window.stable, now.Decision.StableLoad)
		s.gauge(window.panic, now.Decision.PanicLoad)
		s.gauge(window.target, now.Config.Scale.Target)
		s.gauge(panicMode, oneIf(now.Decision.Panicking))
	}
	if now.Measured > 0 || totals.CPU > 0 {
		s.counter(cpu, totals.CPU.Seconds())
		s.gauge(memory, float64(now.Memory))
	}
}

func (s scrape) timings(totals *pool.Totals) {
	for status, timings := range totals.Traffic.Statuses {
		s.histogram(wholeTime, &timings.Whole, status.String())
		s.histogram(programTime, &timings.Program, status.String())
	}
	s.histogram(queueTime, &totals.Traffic.Queued)
	for depth, waits := range totals.Traffic.Wakes {
		s.histogram(wakeTime, waits, string(depth))
	}
}
