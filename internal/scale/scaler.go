// Package scale decides how many instances a revision should have.
//
// It does no I/O and reads no clock: the caller records one sample a second, and asks for a
// decision with the time and what it sees.
package scale

import (
	"math"
	"time"
)

// Interval is the time between two decisions. The rate limits apply to each.
const Interval = 2 * time.Second

// Observed is the state of a revision at a decision.
type Observed struct {
	Ready int
	// Instances counts those that are not ready too.
	Instances int
	// Busy says that a request is queued or in flight.
	Busy bool
	// Proven says that the revision has reached its initial scale once.
	Proven bool
}

// Decision is a wanted count, and the figures that led to it.
type Decision struct {
	Count                 int
	StableLoad, PanicLoad float64
	Panicking             bool

	rule  rule // the last that has moved the count
	usage Load // of the HPA class
}

func (d *Decision) raise(count int, by rule) {
	if count > d.Count {
		d.Count, d.rule = count, by
	}
}

func (d *Decision) lower(count int, by rule) {
	if count < d.Count {
		d.Count, d.rule = count, by
	}
}

// A Scaler follows one revision from a wake until it is at zero again. It is not safe for
// concurrent use.
type Scaler struct {
	settings Settings
	woke     time.Time // moved once, to when an instance is first seen ready
	up       bool
	load     window

	panicMet   time.Time // when the threshold was last met; zero outside a panic
	panicCount int

	held     wish   // the count that requests last forced
	delayed  []wish // within DownDelay, in falling order of count
	lastNeed time.Time

	hpa hpaState
}

type wish struct {
	count int
	at    time.Time
}

// New returns the scaler of a revision that wakes now.
func New(s Settings, now time.Time) *Scaler {
	scaler := &Scaler{woke: now, lastNeed: now}
	scaler.Configure(s)
	return scaler
}

// Configure changes the rules and keeps the samples.
func (s *Scaler) Configure(settings Settings) {
	s.settings = settings
	s.load.size = seconds(settings.StableWindow)
}

// Record adds one second: its mean number of queued and running requests, and its arrivals.
func (s *Scaler) Record(concurrency, requests float64) {
	if s.settings.Metric == RPS {
		s.load.record(requests)
	} else {
		s.load.record(concurrency)
	}
}

// Hold makes count a floor for one stable window. It is for instances that were started on demand:
// the averages lag behind a burst, and would stop them while the burst still needs them.
func (s *Scaler) Hold(count int, now time.Time) {
	s.held = wish{count, now}
}

func (s *Scaler) holding(now time.Time) int {
	if now.Sub(s.held.at) < s.settings.StableWindow {
		return s.held.count
	}
	return 0
}

// Decide returns the count wanted now.
func (s *Scaler) Decide(seen Observed, now time.Time) (d Decision) {
	set := s.settings
	if set.HPA.On() {
		d = Decision{Count: s.decideHPA(seen, now), rule: byUsage, usage: s.hpa.mean()}
		d.raise(s.holding(now), byHold)
	} else {
		d = s.decideByWindows(seen, now)
	}
	d.raise(set.Floor(true), byMin)
	d.raise(set.Floor(seen.Proven), byInitial)
	d.lower(set.Cap(d.Count), byMax)
	return d
}

func (s *Scaler) decideByWindows(seen Observed, now time.Time) Decision {
	set := s.settings
	if !s.up && seen.Ready > 0 {
		// A slow start must not use up the window for which a woken revision stays.
		s.up, s.woke = true, now
	}
	d := Decision{
		StableLoad: s.load.mean(seconds(set.StableWindow), set.Weighted),
		PanicLoad:  s.load.mean(seconds(set.PanicWindow), set.Weighted),
	}
	stable, burst := set.instancesFor(d.StableLoad), set.instancesFor(d.PanicLoad)

	if float64(burst)/float64(max(1, seen.Ready)) >= set.PanicThreshold {
		s.panicMet = now
	} else if now.Sub(s.panicMet) > set.StableWindow {
		s.panicMet, s.panicCount = time.Time{}, 0
	}
	d.Count, d.rule = set.limitRate(stable, seen.Ready)
	if d.Panicking = !s.panicMet.IsZero(); d.Panicking {
		needed, _ := set.limitRate(burst, seen.Ready)
		s.panicCount = max(s.panicCount, d.Count, needed)
		d.raise(s.panicCount, byPanic)
	}
	d.raise(s.delay(d.Count, now), byDelay)
	d.raise(s.holding(now), byHold)

	if d.Count > 0 || seen.Busy || now.Sub(s.woke) < set.StableWindow {
		d.raise(1, byWake)
		s.lastNeed = now
	} else if now.Sub(s.lastNeed) < set.Retention {
		d.raise(1, byRetention)
	}
	return d
}

// delay returns the highest count wanted within DownDelay.
func (s *Scaler) delay(count int, now time.Time) int {
	for len(s.delayed) > 0 && now.Sub(s.delayed[0].at) >= s.settings.DownDelay {
		s.delayed = s.delayed[1:]
	}
	for len(s.delayed) > 0 && s.delayed[len(s.delayed)-1].count <= count {
		s.delayed = s.delayed[:len(s.delayed)-1]
	}
	s.delayed = append(s.delayed, wish{count, now})
	return s.delayed[0].count
}

// roundUp forgives the error of a float division, so that 7 over 0.7 is 10.
func roundUp(x float64) int {
	return int(min(math.Ceil(x-1e-9), math.MaxInt32))
}

func seconds(d time.Duration) int {
	return max(1, int(d.Round(time.Second)/time.Second))
}
