package pool

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
)

func (r *rig) expectChanges(want ...string) {
	r.Helper()
	var got []string
	for _, c := range r.pool.Story(time.Time{}).Changes {
		got = append(got, fmt.Sprint(c.From, ">", c.To, " ", c.Why))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the changes are\n%q, want\n%q", got, want)
	}
}

func (r *rig) expectState(state State, why string) {
	r.Helper()
	if got, reason := r.pool.Snapshot().State, r.pool.Story(time.Time{}).Why; got != state || reason != why {
		r.Fatalf("it is %s: %s", got, reason)
	}
}

func TestABurstAndTheSleepAfterItAreTold(t *testing.T) {
	withPool(t, asleep(1, 0), func(r *rig) {
		r.expectState("cold", whyAsleep)
		requests := []*request{r.request(), r.request(), r.request()}
		r.expectState(Starting, whyCrowded)
		r.report(backend.Ready, 0, 1, 2)
		for i, q := range requests {
			q.runsOn(i).Release()
		}
		r.pass(10 * time.Second)
		r.expectState(Running, "Instances that were started for waiting or coming requests stay for 1m.")
		r.pass(2 * time.Minute)
		r.expectState("cold", whyAsleep)
		r.expectChanges("0>1 "+whyWoken, "1>3 "+whyCrowded,
			"3>1 No request has come for 1m. One step can remove no more, by max-scale-down-rate.", "1>0 No request has come for 1m.")
		if totals := r.pool.Totals(); totals.Rises != 3 || totals.Falls != 2 || totals.Starts[backend.Cold] != 3 {
			t.Errorf("the totals are %+v", totals)
		}
	})
}

func TestAFailureAndNewSettingsAreTold(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		r.configure(func(c *Config) { c.Scale.Min = 1 })
		r.report(backend.Failed, 0)
		r.configure(func(c *Config) { c.Scale.Min = 0 })
		r.pass(2 * time.Minute)
		r.expectState(Failing, whyFailing)
		r.configure(func(c *Config) { c.Reachable = false })
		r.expectChanges("0>1 The min-scale is 1.", "1>0 "+whyUnreachable)
		if failures := r.pool.Totals().Failures; failures != 1 {
			t.Errorf("%d failures", failures)
		}
	})
}

func TestWhatIsRememberedIsBounded(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		for i := range 3 * maxChanges {
			r.configure(func(c *Config) { c.Scale.Min, c.Scale.Max = 1+i%2, 1+i%2 })
			r.pass(time.Minute)
		}
		story := r.pool.Story(time.Time{})
		if len(story.Changes) != maxChanges || len(story.Samples) != int(HistorySpan/(2*time.Second)) {
			t.Errorf("%d changes and %d samples are kept", len(story.Changes), len(story.Samples))
		}
	})
}

func TestSamplesCountOwnAndReportedRequests(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		r.configure(func(c *Config) { c.Scale.Min = 1 })
		r.report(backend.Ready, 0)
		var reported measure.Traffic
		for range 3 {
			r.pool.Record(measure.Request{Status: 200, Whole: 20 * time.Millisecond})
		}
		reported.Observe(measure.Request{Status: 503, Whole: 20 * time.Millisecond})
		r.set.Hear("gateway", Report{Revision: key, Traffic: &reported})
		r.pass(2 * time.Second)
		if s := r.pool.Snapshot().Latest; s.Rate != 2 || s.Errors != 0.5 || s.Ready != 1 || s.P50 < 0.01 || s.P95 > 0.025 {
			t.Errorf("the sample is %+v", s)
		}
	})
}

func TestUsageIsReadOnceSomeoneLooks(t *testing.T) {
	withPool(t, asleep(0, 0), func(r *rig) {
		r.configure(func(c *Config) { c.Scale.Min = 1 })
		r.instance(0).cores.Store(2)
		r.instance(0).memory.Store(1 << 20)
		r.report(backend.Ready, 0)
		r.pass(time.Minute)
		if s := r.pool.Snapshot(); s.Measured != 0 {
			t.Errorf("with nobody looking: %+v", s)
		}
		r.pass(6 * time.Second)
		if s, cpu := r.pool.Snapshot(), r.pool.Totals().CPU; s.Memory != 1<<20 || cpu != 2*66*time.Second {
			t.Errorf("it has %d bytes, and has used %v", s.Memory, cpu)
		}
	})
}

func TestAGatewayReportsARequestThatItNeverQueued(t *testing.T) {
	withPool(t, asleep(1, 0), func(r *rig) {
		other := Key{"default", "other"}
		r.set.Follow(other, Roster{Config: asleep(1, 0)})
		r.set.Get(other).Record(measure.Request{Status: 503})
		r.pass(time.Second)
		if reports := r.set.Reports(false); len(reports) != 1 || reports[0].Traffic.Statuses[503] == nil {
			t.Errorf("the reports are %+v", reports)
		}
	})
}
