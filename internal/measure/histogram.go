// Package measure adds up what requests have met with. Its values do no locking, have a bounded size,
// and can be sent as JSON and summed, so a cluster's gateways and its controller use the same ones.
package measure

import (
	"sort"
	"time"
)

// Bounds are the upper ends of a Histogram's buckets, in seconds. They include Knative's. Two releases
// add up each other's histograms during an upgrade, so they cannot change.
var Bounds = [...]float64{.0005, .001, .0025, .005, .01, .025, .05, .075, .1, .25, .5, .75, 1, 2.5, 5, 7.5, 10, 30, 60}

// A Histogram counts durations. Its zero value is empty.
type Histogram struct {
	// Counts has one for each of Bounds, and then one for all that is longer.
	Counts  [len(Bounds) + 1]uint64
	Seconds float64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	h.Counts[sort.SearchFloat64s(Bounds[:], d.Seconds())]++
	h.Seconds += d.Seconds()
}

// Add counts all that another has.
func (h *Histogram) Add(other *Histogram) {
	for i, n := range other.Counts {
		h.Counts[i] += n
	}
	h.Seconds += other.Seconds
}

// Count returns how many durations there are.
func (h *Histogram) Count() (total uint64) {
	for _, n := range h.Counts {
		total += n
	}
	return total
}

// Quantile estimates, in seconds, the duration that a share of them lie below. Like Prometheus it takes them
// to be spread evenly in their bucket. It is 0 if there are none.
func (h *Histogram) Quantile(share float64) float64 {
	rank, low := share*float64(h.Count()), 0.0
	if rank == 0 {
		return 0
	}
	for i, high := range Bounds {
		n := float64(h.Counts[i])
		if rank <= n {
			return low + (high-low)*rank/n
		}
		rank, low = rank-n, high
	}
	return low
}
