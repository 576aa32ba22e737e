package scale

import (
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, so that a run can be repeated. The flag -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func anyRules(t *rapid.T) Settings {
	span := func(name string, low, high int) time.Duration {
		return time.Duration(rapid.IntRange(low, high).Draw(t, name)) * time.Second
	}
	s := Settings{
		Metric:         rapid.SampledFrom([]Metric{Concurrency, RPS}).Draw(t, "metric"),
		Target:         rapid.Float64Range(0.01, 200).Draw(t, "target"),
		Weighted:       rapid.Bool().Draw(t, "weighted"),
		StableWindow:   span("window", 6, 60),
		PanicWindow:    span("panic window", 1, 6),
		PanicThreshold: rapid.Float64Range(1.1, 10).Draw(t, "threshold"),
		UpRate:         rapid.Float64Range(1.1, 1000).Draw(t, "up"),
		DownRate:       rapid.Float64Range(1.1, 10).Draw(t, "down"),
		DownDelay:      span("delay", 0, 30),
		Retention:      span("retention", 0, 30),
		Min:            rapid.IntRange(0, 3).Draw(t, "min"),
		Activation:     rapid.IntRange(0, 3).Draw(t, "activation"),
	}
	if rapid.Bool().Draw(t, "bounded") {
		s.Max = rapid.IntRange(3, 50).Draw(t, "max")
	}
	return s
}

var anyLoads = rapid.SliceOfN(rapid.OneOf(rapid.Just(0.0), rapid.Float64Range(0.001, 1000)), 1, 80)

func TestEveryDecisionKeepsTheBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyRules(t)
		r := wake(s, max(1, s.Min))
		for _, load := range anyLoads.Draw(t, "loads") {
			before, ready := r.last, r.seen.Ready
			r.run(2, load)
			switch got := r.last.Count; {
			case got < s.Min, s.Max > 0 && got > s.Max:
				t.Fatalf("%d is outside min and max", got)
			case got == 0 && load > 0:
				t.Fatal("no instance for a load")
			case got > max(s.Activation, s.Min) && float64(got) >= float64(max(1, ready))*s.UpRate+1:
				t.Fatalf("%d to %d is above the up rate", ready, got)
			case float64(got) <= float64(ready)/s.DownRate-1:
				t.Fatalf("%d to %d is above the down rate", ready, got)
			case before.Panicking && r.last.Panicking && got < before.Count && s.DownDelay == 0:
				t.Fatalf("%d to %d within a panic", before.Count, got)
			}
			if len(r.load.seconds) > seconds(s.StableWindow) || len(r.delayed) > seconds(s.DownDelay) {
				t.Fatalf("%d samples and %d wishes are kept", len(r.load.seconds), len(r.delayed))
			}
		}
	})
}

func TestAnIdleRevisionEndsAtItsMinimum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyRules(t)
		s.Max, s.DownRate = 50, max(2, s.DownRate)
		r := wake(s, 1)
		for _, load := range anyLoads.Draw(t, "loads") {
			r.run(2, load)
		}
		if counts := r.run(600, 0); r.last.Count != s.Min {
			t.Fatalf("got %v, want %d at the end", counts, s.Min)
		}
	})
}
