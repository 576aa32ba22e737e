package telemetry

import (
	"strconv"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
)

var (
	refused      = metric("rouse_gateway_refused_total", "Requests that a policy has refused, or that had no revision to go to.", statusLabel)
	droppedLines = metric("rouse_request_log_dropped_total", "Lines that the request log has had no room for.")

	triggerLabels = []string{namespaceLabel, "kind", "name"}
	events        = metric("rouse_trigger_events_total", "Events that were delivered, or given up as dead letters.", append(triggerLabels, "result")...)
	failedCalls   = metric("rouse_trigger_failed_calls_total", "Calls to a trigger's target that have failed, whether or not another followed.", triggerLabels...)
	lag           = metric("rouse_trigger_lag", "Events that wait at the source or are under way.", triggerLabels...)
	reading       = metric("rouse_trigger_reading", "1 while the trigger can read its source.", triggerLabels...)

	buildInfo   = metric("rouse_build_info", "1, with the version of Rouse.", "version")
	budgetUsed  = metric("rouse_budget_used", "What is taken of a budget of the machine: instances, memory_bytes or sleep_memory_bytes.", "budget")
	budgetLimit = metric("rouse_budget_limit", "The size of that budget.", "budget")
	diskFree    = metric("rouse_disk_free_bytes", "Room on the disk of the data folder.")
)

// AddGateway adds what a gateway counts for no revision.
func (m *Metrics) AddGateway(g *gateway.Gateway, dropped func() uint64) {
	m.add(func(s scrape) {
		for status, count := range g.Refusals() {
			s.counter(refused, float64(count), strconv.Itoa(status))
		}
		s.counter(droppedLines, float64(dropped()))
	})
}

// AddTriggers adds those of the delivery engine.
func (m *Metrics) AddTriggers(engine *delivery.Engine) {
	m.add(func(all scrape) {
		for owner, totals := range engine.Totals() {
			s := all.of(owner.Namespace, owner.Kind, owner.Name)
			s.counter(events, float64(totals.Delivered), "delivered")
			s.counter(events, float64(totals.GivenUp), "dead")
			s.counter(failedCalls, float64(totals.FailedCalls))
			s.gauge(lag, float64(totals.Lag))
			s.gauge(reading, oneIf(totals.Reading))
		}
	})
}

// A Machine is what `rouse up` has to share out. Amounts are in bytes.
type Machine struct {
	Version             string
	Pools               *pool.Set
	SleepBudget         int64
	SleepUsed, DiskFree func() int64
}

// AddMachine adds its budgets.
func (m *Metrics) AddMachine(machine Machine) {
	m.add(func(s scrape) {
		budget := func(name string, used, limit int64) {
			s.gauge(budgetUsed, float64(used), name)
			s.gauge(budgetLimit, float64(limit), name)
		}
		used, limit := machine.Pools.Used(), machine.Pools.Budget()
		budget("instances", int64(used.Instances), int64(limit.Instances))
		budget("memory_bytes", used.Memory, limit.Memory)
		budget("sleep_memory_bytes", machine.SleepUsed(), machine.SleepBudget)
		s.gauge(diskFree, float64(machine.DiskFree()))
		s.gauge(buildInfo, 1, machine.Version)
	})
}
