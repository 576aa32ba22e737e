package scale

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A rule is one step of a decision.
type rule int

const (
	byLoad rule = iota
	byUsage
	byActivation
	byUpRate
	byDownRate
	byPanic
	byDelay
	byHold
	byWake
	byRetention
	byMin
	byInitial
	byMax
)

// Explain says in plain sentences why a decision under these settings came out as it did.
func (s Settings) Explain(d Decision) string {
	window := span(s.StableWindow)
	switch d.rule {
	case byActivation:
		return fmt.Sprintf("Any load gets the activation-scale of %d.", s.Activation)
	case byUpRate:
		return s.describeLoad(d) + " One step can add no more, by max-scale-up-rate."
	case byDownRate:
		return s.describeLoad(d) + " One step can remove no more, by max-scale-down-rate."
	case byPanic:
		return s.describeLoad(d) + " No instance goes until the burst has been over for " + window + "."
	case byDelay:
		return "The scale-down-delay keeps the highest count of the last " + span(s.DownDelay) + "."
	case byHold:
		return "Instances that were started for waiting or coming requests stay for " + window + "."
	case byWake:
		return "The last instance stays until no request has come for " + window + "."
	case byRetention:
		return "No request has come for " + window + ", but the retention period keeps the last instance for " + span(s.Retention) + " more."
	case byMin:
		return fmt.Sprintf("The min-scale is %d.", s.Min)
	case byInitial:
		return fmt.Sprintf("A new revision starts with its initial-scale of %d.", s.Initial)
	case byMax:
		return s.describeLoad(d) + fmt.Sprintf(" The max-scale of %d allows no more.", s.Max)
	}
	return s.describeLoad(d)
}

func (s Settings) describeLoad(d Decision) string {
	if s.HPA.On() {
		return s.HPA.describe(d.usage)
	}
	opening, load := "Over the last "+span(s.StableWindow), d.StableLoad
	if d.Panicking && (d.rule == byPanic || d.PanicLoad > load) {
		opening, load = "In panic mode: over the last "+span(s.PanicWindow), d.PanicLoad
	} else if load == 0 {
		return "No request has come for " + span(s.StableWindow) + "."
	}
	what := "were under way on average"
	if s.Metric == RPS {
		what = "came each second"
	}
	return fmt.Sprintf("%s, %s requests %s, and the target is %s for each instance.", opening, figure(load), what, figure(s.Target))
}

func (h HPA) describe(usage Load) string {
	var parts []string
	units := [...]struct {
		name string
		size float64
	}{{"cores", 1}, {"MiB", 1 << 20}, {"requests under way", 1}, {"requests a second", 1}}
	for i, target := range h.Targets.figures() {
		if unit := units[i]; target > 0 {
			parts = append(parts, fmt.Sprintf("%s %s, with a target of %s for each", figure(usage.figures()[i]/unit.size), unit.name, figure(target/unit.size)))
		}
	}
	return "Together the instances have " + strings.Join(parts, ", and ") + "."
}

// figure has about three digits. It rounds up, as the count does, so that a load just past a target does not read as equal to it.
func figure(x float64) string {
	places := 1.0
	if x < 10 {
		places = 100
	} else if x < 100 {
		places = 10
	}
	return strconv.FormatFloat(float64(roundUp(x*places))/places, 'f', -1, 64)
}

// span leaves out the seconds of a whole number of minutes.
func span(d time.Duration) string {
	if n := seconds(d); n%60 != 0 {
		return fmt.Sprint(n, "s")
	}
	return fmt.Sprint(seconds(d)/60, "m")
}
