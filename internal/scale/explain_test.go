package scale

import (
	"testing"
	"time"
)

func TestEachRuleExplainsItself(t *testing.T) {
	for _, c := range []struct {
		change     func(*Settings)
		load, then float64 // for 70 s, and for 70 s more
		ready      int
		count      int
		why        string
	}{
		{nil, 25, 25, 3, 3, "Over the last 1m, 25 requests were under way on average, and the target is 10 for each instance."},
		{func(s *Settings) { s.Metric = RPS }, 2.541, 2.541, 1, 1, "Over the last 1m, 2.55 requests came each second, and the target is 10 for each instance."},
		{nil, 1, 0, 1, 0, "No request has come for 1m."},
		{nil, 1, 0, 8, 4, "No request has come for 1m. One step can remove no more, by max-scale-down-rate."},
		{func(s *Settings) { s.Max = 2 }, 25, 25, 2, 2, "Over the last 1m, 25 requests were under way on average, and the target is 10 for each instance. The max-scale of 2 allows no more."},
		{func(s *Settings) { s.UpRate = 2 }, 90, 90, 1, 2, "Over the last 1m, 90 requests were under way on average, and the target is 10 for each instance. One step can add no more, by max-scale-up-rate."},
		{func(s *Settings) { s.StableWindow = 90 * time.Second }, 0, 90, 1, 9, "In panic mode: over the last 6s, 90 requests were under way on average, and the target is 10 for each instance. No instance goes until the burst has been over for 90s."},
		{func(s *Settings) { s.Min = 2 }, 0, 0, 2, 2, "The min-scale is 2."},
		{func(s *Settings) { s.Activation = 3 }, 1, 1, 3, 3, "Any load gets the activation-scale of 3."},
		{func(s *Settings) { s.DownDelay = 5 * time.Minute }, 25, 1, 3, 3, "The scale-down-delay keeps the highest count of the last 5m."},
		{func(s *Settings) { s.Retention = time.Hour }, 0, 0, 1, 1, "No request has come for 1m, but the retention period keeps the last instance for 60m more."},
		{func(s *Settings) { s.HPA.Targets.CPU = 0.5 }, 1.5, 1.5, 3, 3, "Together the instances have 1.5 cores, with a target of 0.5 for each."},
	} {
		settings := Settings{Metric: Concurrency, Target: 10, StableWindow: time.Minute, PanicWindow: 6 * time.Second, PanicThreshold: 2, UpRate: 1000, DownRate: 2}
		if c.change != nil {
			c.change(&settings)
		}
		now := time.Unix(0, 0)
		scaler := New(settings, now)
		var d Decision
		for second, load := 0, c.load; second < 140; second++ {
			if now = now.Add(time.Second); second == 70 {
				load = c.then
			}
			scaler.Record(load, load)
			scaler.RecordLoad(Load{CPU: load}, c.ready)
			d = scaler.Decide(Observed{Ready: c.ready, Instances: c.ready, Proven: true}, now)
		}
		if why := settings.Explain(d); d.Count != c.count || why != c.why {
			t.Errorf("got  %d: %s\nwant %d: %s", d.Count, why, c.count, c.why)
		}
	}
}
