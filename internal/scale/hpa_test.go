package scale

import (
	"testing"
	"time"
)

func hpa(rules HPA) *Scaler {
	return New(Settings{Min: 1, StableWindow: time.Minute, HPA: rules}, time.Time{})
}

func decideAt(s *Scaler, second int, sum Load, measured, current int) int {
	for range usageWindow {
		s.RecordLoad(sum, measured)
	}
	return s.Decide(Observed{Instances: current, Proven: true}, time.Unix(int64(second), 0)).Count
}

func TestHPAProposal(t *testing.T) {
	for name, c := range map[string]struct {
		sum                     Load
		measured, current, want int
	}{
		"sum over target, rounded up":     {Load{CPU: 1.3}, 2, 2, 3},
		"a little over is tolerated":      {Load{CPU: 2.2}, 4, 4, 4},
		"a little under is tolerated":     {Load{CPU: 9}, 20, 20, 20},
		"further under is not":            {Load{CPU: 8.4}, 20, 20, 17},
		"the largest metric wins":         {Load{CPU: 0.1, Memory: 450}, 2, 2, 5},
		"starting instances stop a rise":  {Load{CPU: 1.3}, 2, 4, 4},
		"unmeasured ones hold off a fall": {Load{CPU: 0.1}, 2, 4, 3},
		"nothing measured":                {Load{}, 0, 3, 3},
		"never zero":                      {Load{}, 2, 2, 1},
		"a rise is bounded":               {Load{CPU: 50}, 1, 1, 5},
	} {
		if got := decideAt(hpa(HPA{Targets: Load{CPU: 0.5, Memory: 100}}), 0, c.sum, c.measured, c.current); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestHPAWindows(t *testing.T) {
	s := hpa(HPA{Targets: Load{CPU: 1}, UpWindow: 10 * time.Second, DownWindow: 300 * time.Second})
	current := 1
	for _, step := range []struct {
		second int
		cpu    float64
		want   int
	}{{0, 1, 1}, {2, 4, 1}, {12, 4, 4}, {14, 2, 4}, {310, 1, 4}, {313, 1, 2}, {315, 1, 1}} {
		if current = decideAt(s, step.second, Load{CPU: step.cpu}, current, current); current != step.want {
			t.Fatalf("at %d s: got %d, want %d", step.second, current, step.want)
		}
	}
}
