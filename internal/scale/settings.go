package scale

import "time"

// Metric is what a revision scales on.
type Metric string

// The metrics that the gateway measures.
const (
	Concurrency Metric = "concurrency"
	RPS         Metric = "rps"
)

// Settings are the scaling rules of one revision, with every default filled in.
type Settings struct {
	Metric Metric
	// Target is the load that one instance should carry, with utilisation already applied.
	Target float64
	// Weighted makes recent seconds count for more than old ones.
	Weighted bool

	StableWindow time.Duration
	PanicWindow  time.Duration
	// PanicThreshold is the ratio of wanted to ready instances that starts a panic.
	PanicThreshold float64
	// UpRate and DownRate bound the factor by which one decision changes the count.
	UpRate, DownRate float64
	DownDelay        time.Duration

	// Min is at least 1 where scaling to zero is off. A Max of 0 is no bound.
	Min, Max int
	// Initial is a floor until the revision has had that many ready instances once.
	Initial int
	// Activation is the smallest count other than zero; 0 and 1 mean the same.
	Activation int
	// Retention is how long the last instance stays once none is wanted.
	Retention time.Duration

	// HPA, if it is on, decides in place of the windows and the panic rules.
	HPA HPA
}

// Demand is a load that is to move from some revisions to another.
type Demand struct {
	Concurrency, RPS float64
	// Instances is how many carry it now.
	Instances float64
}

// Add returns d with a share, from 0 to 1, of another demand.
func (d Demand) Add(other Demand, share float64) Demand {
	return Demand{d.Concurrency + share*other.Concurrency, d.RPS + share*other.RPS, d.Instances + share*other.Instances}
}

// For returns the count that a demand calls for, and 0 if it has no requests.
func (s Settings) For(d Demand) int {
	if d.Concurrency == 0 && d.RPS == 0 {
		return 0
	}
	count := s.instancesFor(d.Concurrency)
	if s.HPA.On() { // what the program will use is not known before it has the load
		count = roundUp(d.Instances)
	} else if s.Metric == RPS {
		count = s.instancesFor(d.RPS)
	}
	return s.Cap(max(1, count, s.Min, s.Activation))
}

// Floor is the count that a revision has whatever its load.
func (s Settings) Floor(proven bool) int {
	if proven {
		return s.Cap(s.Min)
	}
	return s.Cap(max(s.Min, s.Initial))
}

// Cap bounds a count by Max.
func (s Settings) Cap(count int) int {
	if s.Max > 0 {
		return min(count, s.Max)
	}
	return count
}

// Ceiling is the highest count that may follow the given number of ready instances.
func (s Settings) Ceiling(ready int) int {
	return s.Cap(max(roundUp(float64(max(1, ready))*s.UpRate), s.Activation))
}

func (s Settings) instancesFor(load float64) int {
	if load <= 0 {
		return 0
	}
	return max(1, roundUp(load/s.Target))
}

func (s Settings) limitRate(count, ready int) (int, rule) {
	d := Decision{Count: count, rule: byLoad}
	if count > 0 {
		d.raise(s.Activation, byActivation)
	}
	d.raise(int(float64(max(1, ready))/s.DownRate), byDownRate)
	d.lower(s.Cap(d.Count), byMax)
	d.lower(s.Ceiling(ready), byUpRate)
	return d.Count, d.rule
}
