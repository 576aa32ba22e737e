package scale

import (
	"math"
	"slices"
	"time"
)

// Kubernetes's constants for its horizontal autoscaler.
const (
	tolerance = 0.1
	// Within growthPeriod the count may double, or grow by growthStep if that is more.
	growthPeriod = 15 * time.Second
	growthStep   = 4
)

// usageWindow is how many seconds of a metric are averaged.
const usageWindow = 6

// Load is the figures that the HPA class scales on: as a target, for one instance, and as a sample,
// for the revision.
type Load struct {
	// CPU is in cores, and Memory in bytes.
	CPU, Memory      float64
	Concurrency, RPS float64
}

func (l Load) figures() [4]float64 { return [...]float64{l.CPU, l.Memory, l.Concurrency, l.RPS} }

// HPA are the rules of the HPA class. The zero value means that the revision is not of that class.
type HPA struct {
	// Targets of 0 do not apply.
	Targets Load
	// The count rises to the lowest one wanted within UpWindow, and falls to the highest within DownWindow.
	UpWindow, DownWindow time.Duration
}

// On reports whether the rules apply.
func (h HPA) On() bool { return h.Targets != Load{} }

// hpaState is what a scaler of the HPA class remembers.
type hpaState struct {
	means    [4]window
	measured int
	wanted   []wish // one for each decision within the longer window
	had      []wish // the same within growthPeriod
}

// RecordLoad adds one second for the HPA class: the sums over the instances that could be measured.
func (s *Scaler) RecordLoad(sum Load, measured int) {
	h := &s.hpa
	if measured != h.measured { // sums over different instances do not average
		h.means, h.measured = [4]window{}, measured
	}
	for i, figure := range sum.figures() {
		h.means[i].size = usageWindow
		h.means[i].record(figure)
	}
}

func (h *hpaState) mean() Load {
	of := func(i int) float64 { return h.means[i].mean(usageWindow, false) }
	return Load{of(0), of(1), of(2), of(3)}
}

func (s *Scaler) decideHPA(seen Observed, now time.Time) int {
	h, rules, current := &s.hpa, s.settings.HPA, seen.Instances
	want, means := 0, h.mean().figures()
	for i, target := range rules.Targets.figures() {
		if target > 0 {
			want = max(want, proposal(means[i], target, min(h.measured, current), current))
		}
	}
	h.wanted = append(since(h.wanted, now.Add(-max(rules.UpWindow, rules.DownWindow))), wish{want, now})
	lowest, highest := want, want
	for _, w := range h.wanted {
		if now.Sub(w.at) < rules.UpWindow {
			lowest = min(lowest, w.count)
		}
		if now.Sub(w.at) < rules.DownWindow {
			highest = max(highest, w.count)
		}
	}
	h.had = append(since(h.had, now.Add(-growthPeriod)), wish{current, now})
	base := h.had[0].count
	return min(max(current, min(lowest, max(2*base, base+growthStep))), highest)
}

// proposal is the count that one metric asks for. An instance that was not measured counts against
// the change: as idle for a rise, and as at its target for a fall.
func proposal(sum, target float64, measured, current int) int {
	if measured == 0 {
		return current
	}
	rising := sum > target*float64(measured)
	if !rising {
		sum += target * float64(current-measured)
	}
	ratio := sum / (target * float64(current))
	if math.Abs(ratio-1) <= tolerance+1e-9 || rising && ratio < 1 {
		return current
	}
	return roundUp(sum / target)
}

func since(wishes []wish, limit time.Time) []wish {
	return slices.DeleteFunc(wishes, func(w wish) bool { return !w.at.After(limit) })
}
