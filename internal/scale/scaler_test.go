package scale

import (
	"math"
	"slices"
	"testing"
	"time"
)

func rules() Settings {
	return Settings{
		Metric: Concurrency, Target: 10, StableWindow: time.Minute, PanicWindow: 6 * time.Second,
		PanicThreshold: 2, UpRate: 1000, DownRate: 2, Initial: 1,
	}
}

// A revision feeds a scaler as a pool does. Its instances are ready by the next decision.
type revision struct {
	*Scaler
	now  time.Time
	seen Observed
	last Decision
}

func wake(s Settings, ready int) *revision {
	now := time.Unix(1_000_000, 0)
	return &revision{Scaler: New(s, now), now: now, seen: Observed{Ready: ready, Proven: true}}
}

// run holds a load for some seconds, and returns the count of each decision.
func (r *revision) run(seconds int, load float64) []int {
	var counts []int
	for range seconds / 2 {
		r.Record(load, 3*load)
		r.Record(load, 3*load)
		r.now = r.now.Add(Interval)
		r.last = r.Decide(r.seen, r.now)
		r.seen.Ready = r.last.Count
		counts = append(counts, r.last.Count)
	}
	return counts
}

func (r *revision) expect(t *testing.T, seconds int, load float64, want int) {
	t.Helper()
	if counts := r.run(seconds, load); r.last.Count != want {
		t.Fatalf("%d s at a load of %v gave %v, want %d at the end", seconds, load, counts, want)
	}
}

func TestSteadyCount(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Settings)
		load   float64
		want   int
	}{
		"on target":            {func(*Settings) {}, 50, 5},
		"rounds up":            {func(*Settings) {}, 51, 6},
		"a trickle":            {func(*Settings) {}, 1e-12, 1},
		"idle":                 {func(*Settings) {}, 0, 0},
		"inexact division":     {func(s *Settings) { s.Target = 0.7 }, 7, 10},
		"rps":                  {func(s *Settings) { s.Metric = RPS }, 50, 15},
		"weighted":             {func(s *Settings) { s.Weighted = true }, 50, 5},
		"min":                  {func(s *Settings) { s.Min = 3 }, 0, 3},
		"max":                  {func(s *Settings) { s.Max = 3 }, 500, 3},
		"activation":           {func(s *Settings) { s.Activation = 4 }, 1, 4},
		"activation when idle": {func(s *Settings) { s.Activation = 4 }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := rules()
			c.change(&s)
			wake(s, 1).expect(t, 200, c.load, c.want)
		})
	}
}

func TestWindows(t *testing.T) {
	r := wake(rules(), 1)
	if r.run(2, 12); r.last.StableLoad != 12 {
		t.Errorf("a young window is diluted to %v", r.last.StableLoad)
	}
	r.run(100, 12)
	if r.run(2, 42); r.last.StableLoad != 13 || r.last.PanicLoad != 22 {
		t.Errorf("got %+v, want loads of 13 and 22", r.last)
	}
	shorter := rules()
	shorter.StableWindow = 10 * time.Second
	r.Configure(shorter)
	if r.run(2, 42); r.last.StableLoad != 24 {
		t.Errorf("after the window shrank: got %v, want 24 from the samples kept", r.last.StableLoad)
	}
}

func TestWeightedMean(t *testing.T) {
	for n, alpha := range map[int]float64{60: 0.2, 4: 0.9} {
		w := window{size: n}
		for _, load := range []float64{100, 0, 10} {
			w.record(load)
		}
		want := 10*alpha + 100*alpha*(1-alpha)*(1-alpha)
		if got := w.mean(n, true); math.Abs(got-want) > 1e-9 {
			t.Errorf("window of %d: got %v, want %v", n, got, want)
		}
	}
}

func TestPanic(t *testing.T) {
	r := wake(rules(), 2)
	r.expect(t, 100, 20, 2)
	if r.run(6, 30); r.last.Panicking {
		t.Fatal("1.5 times the load started a panic")
	}
	r.expect(t, 2, 240, 10) // (4 × 30 + 2 × 240) ÷ 6 ÷ 10
	if r.expect(t, 60, 0, 10); !r.last.Panicking {
		t.Fatal("the panic ended within a stable window")
	}
	if r.expect(t, 2, 0, 5); r.last.Panicking {
		t.Fatal("the panic outlasted a stable window")
	}
}

func TestRates(t *testing.T) {
	s := rules()
	s.UpRate = 3
	if got, want := wake(s, 1).run(10, 1000), []int{3, 9, 27, 81, 100}; !slices.Equal(got, want) {
		t.Errorf("up: got %v, want %v", got, want)
	}
	if got, want := wake(s, 40).run(12, 1), []int{20, 10, 5, 2, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("down: got %v, want %v", got, want)
	}
}

func TestDownDelay(t *testing.T) {
	s := rules()
	s.StableWindow, s.DownDelay = 6*time.Second, 30*time.Second
	r := wake(s, 4)
	r.expect(t, 20, 40, 4)
	r.expect(t, 28, 10, 4)
	r.expect(t, 2, 10, 3)
}

func TestToZero(t *testing.T) {
	t.Run("a window after the last request", func(t *testing.T) {
		r := wake(rules(), 1)
		r.run(100, 1)
		r.expect(t, 58, 0, 1)
		r.expect(t, 2, 0, 0)
	})
	t.Run("retention", func(t *testing.T) {
		s := rules()
		s.Retention = 20 * time.Second
		r := wake(s, 1)
		r.run(100, 1)
		r.expect(t, 76, 0, 1)
		r.expect(t, 2, 0, 0)
	})
	t.Run("not while busy", func(t *testing.T) {
		r := wake(rules(), 1)
		r.seen.Busy = true
		r.expect(t, 200, 0, 1)
	})
	t.Run("a window after a slow start", func(t *testing.T) {
		r := wake(rules(), 0)
		for range 100 {
			r.seen = Observed{}
			r.expect(t, 2, 0, 1)
		}
		r.seen.Proven = true
		r.expect(t, 60, 0, 1)
		r.expect(t, 2, 0, 0)
	})
}

func TestInitialScaleIsAFloorUntilReached(t *testing.T) {
	s := rules()
	s.Initial = 3
	r := wake(s, 0)
	r.seen.Proven = false
	r.expect(t, 200, 1, 3)
	r.seen.Proven = true
	r.expect(t, 2, 1, 1)
}

func TestHoldLastsAWindow(t *testing.T) {
	r := wake(rules(), 4)
	r.Hold(4, r.now)
	r.expect(t, 58, 1, 4)
	r.expect(t, 2, 1, 2)
}
