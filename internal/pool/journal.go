package pool

import (
	"fmt"
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/scale"
)

// A pool keeps its last maxChanges, and its samples of the last HistorySpan.
const (
	maxChanges  = 20
	HistorySpan = 15 * time.Minute
)

// The reasons that are the pool's own, and not its scaler's.
const (
	whyAsleep      = "It sleeps until a request comes."
	whyUnreachable = "No route sends it requests."
	whyWoken       = "A request came while it was asleep."
	whyCrowded     = "Requests were waiting, as every instance was busy."
	whyNeeded      = "Requests are waiting, so every instance is needed."
	whyHealing     = "One instance keeps trying after a failure, so that it can recover."
	whyFailing     = "Every instance has failed. They are tried again after pauses that grow, and no more are added."
	whyExpected    = "Traffic is about to move to it."
	whyAdopted     = "The instances were running when the controller took over."
	whyEvicted     = "The machine is full, and another revision needed the room more."
)

// A Change is a decision that has moved the wanted number of instances.
type Change struct {
	Time time.Time `json:"time"`
	From int       `json:"from"`
	To   int       `json:"to"`
	Why  string    `json:"why"`
}

// A Sample covers the time since the one before, which is scale.Interval unless the revision has slept.
type Sample struct {
	// Time is in Unix milliseconds.
	Time int64 `json:"time"`
	// Rate and Errors count the requests that have ended, a second. The quantiles are theirs, in seconds.
	Rate        float32 `json:"rate"`
	Errors      float32 `json:"errors"`
	P50         float32 `json:"p50"`
	P95         float32 `json:"p95"`
	Concurrency float32 `json:"concurrency"`
	Ready       int32   `json:"ready"`
	Desired     int32   `json:"desired"`
	Panicking   bool    `json:"panicking,omitempty"`
}

// A journal is what a pool can tell of its recent past. The pool's lock guards it.
type journal struct {
	changes []Change
	samples []Sample

	decision scale.Decision
	// standing is why the count is as it is, or empty if that is decision.
	standing string
	// These sum up the ticks since the last sample.
	seconds, load float64
}

func (j *journal) addSecond(concurrency float64) { j.seconds, j.load = j.seconds+1, j.load+concurrency }

// resizeFor is resize for a decision. An empty why stands for the scaler's.
func (p *Pool) resizeFor(want int, why string) {
	before := p.wanted()
	p.resize(want)
	p.noteChange(before, why)
}

func (p *Pool) noteChange(before int, why string) {
	j, after := &p.journal, p.wanted()
	if after == before {
		return
	}
	if j.standing = why; after > before {
		p.openLedger().Rises++
	} else {
		p.openLedger().Falls++
	}
	change := Change{time.Now(), before, after, p.why()}
	// A burst adds its instances one by one, and would push all else out.
	if n := len(j.changes); n > 0 && why == whyCrowded && j.changes[n-1].Why == why && change.Time.Sub(j.changes[n-1].Time) < scale.Interval {
		j.changes[n-1].To = after
		return
	}
	j.changes = append(slices.Delete(j.changes, 0, max(0, len(j.changes)+1-maxChanges)), change)
}

func (p *Pool) why() string {
	if p.journal.standing != "" {
		return p.journal.standing
	}
	return p.Config().Scale.Explain(p.journal.decision)
}

func (p *Pool) whyOnDemand() string {
	if p.wanted() == 0 {
		return whyWoken
	}
	return whyCrowded
}

// whyBounded is for a count that new settings call for.
func (p *Pool) whyBounded(want int) string {
	switch rules := p.Config().Scale; {
	case want == p.wanted():
		return ""
	case want < p.wanted():
		return fmt.Sprintf("The max-scale is %d.", rules.Max)
	case want == rules.Floor(true):
		return fmt.Sprintf("The min-scale is %d.", rules.Min)
	case want == rules.Floor(p.proven):
		return fmt.Sprintf("A new revision starts with its initial-scale of %d.", rules.Initial)
	}
	return whyHealing
}

func (p *Pool) noteSample() {
	j, l, now := &p.journal, p.openLedger(), time.Now()
	old := slices.IndexFunc(j.samples, func(s Sample) bool { return s.Time > now.Add(-HistorySpan).UnixMilli() })
	if old < 0 {
		old = len(j.samples)
	}
	seconds := max(j.seconds, scale.Interval.Seconds())
	j.samples = append(j.samples[old:], Sample{
		Time: now.UnixMilli(), Rate: float32(float64(l.recent.Count()) / seconds), Errors: float32(float64(l.errors) / seconds),
		P50: float32(l.recent.Quantile(0.5)), P95: float32(l.recent.Quantile(0.95)), Concurrency: float32(j.load / seconds),
		Ready: int32(p.count(backend.Ready)), Desired: int32(p.wanted()), Panicking: j.decision.Panicking,
	})
	j.seconds, j.load, l.recent, l.errors = 0, 0, measure.Histogram{}, 0
}

// A Story is why a revision has the instances that it has. Its lists have the oldest first.
type Story struct {
	Why     string
	Changes []Change
	Samples []Sample
}

// Story has the samples that were taken after a time.
func (p *Pool) Story(after time.Time) Story {
	p.mu.Lock()
	defer p.mu.Unlock()
	j := &p.journal
	story := Story{Why: p.why(), Changes: slices.Clone(j.changes)}
	switch {
	case p.allFailed():
		story.Why = whyFailing
	case p.wanted() > 0:
	case p.Config().Reachable:
		story.Why = whyAsleep
	default:
		story.Why = whyUnreachable
	}
	if i := slices.IndexFunc(j.samples, func(s Sample) bool { return s.Time > after.UnixMilli() }); i >= 0 {
		story.Samples = slices.Clone(j.samples[i:])
	}
	return story
}
