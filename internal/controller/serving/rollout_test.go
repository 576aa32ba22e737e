package serving

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var family = map[string]lineage{"v1": {"v", 1}, "v2": {"v", 2}, "v3": {"v", 3}, "w1": {"w", 1}}

func latest(revision string, percent int) split { return split{}.add("", revision, true, percent) }

func (s split) String() string {
	var parts []string
	for _, target := range s {
		parts = append(parts, fmt.Sprint(target.Tag, target.RevisionName, "=", share(target)))
	}
	return strings.Join(parts, " ")
}

type rolloutStepCase struct {
	second int
	goal   split
	want   string
}

func play(t *testing.T, current split, steps ...rolloutStepCase) {
	t.Helper()
	var going rollouts
	for _, step := range steps {
		current, going = going.advance(current, step.goal, family, 99*time.Second, time.Unix(int64(step.second), 0))
		if current.String() != step.want || (len(going) == 0) != (step.want == step.goal.String()) {
			t.Fatalf("at %d s: got %v with %v, want %s", step.second, current, going, step.want)
		}
	}
}

func TestRolloutTakesItsDuration(t *testing.T) {
	goal := latest("v2", 100)
	play(t, latest("v1", 100), rolloutStepCase{0, goal, "v2=1 v1=99"}, rolloutStepCase{49, goal, "v2=50 v1=50"}, rolloutStepCase{99, goal, "v2=100"})
}

func TestOverlappingRolloutsDrainTheNewestFirst(t *testing.T) {
	second, third := latest("v2", 100), latest("v3", 100)
	play(t, latest("v1", 100), rolloutStepCase{0, second, "v2=1 v1=99"}, rolloutStepCase{29, second, "v2=30 v1=70"},
		rolloutStepCase{30, third, "v3=1 v1=70 v2=29"}, rolloutStepCase{69, third, "v3=40 v1=60"})
}

func TestRolloutGoesOnAfterARestart(t *testing.T) {
	goal := latest("v2", 100)
	play(t, latest("v2", 60).add("", "v1", true, 40), rolloutStepCase{500, goal, "v2=60 v1=40"}, rolloutStepCase{540, goal, "v2=100"})
}

func TestOnlyLatestSharesOfTheSameConfigurationRollOut(t *testing.T) {
	play(t, latest("w1", 100), rolloutStepCase{0, latest("v2", 100), "v2=100"})
	play(t, latest("gone", 100), rolloutStepCase{0, latest("v2", 100), "v2=100"})
	play(t, split{}.add("", "v1", false, 100), rolloutStepCase{0, latest("v2", 100), "v2=100"})
	play(t, latest("v2", 100), rolloutStepCase{0, split{}.add("", "v1", false, 100), "v1=100"})
	play(t, split{}.add("new:", "v1", true, 20).add("", "w1", false, 80),
		rolloutStepCase{0, split{}.add("new:", "v2", true, 20).add("", "w1", false, 80), "new:v2=1 w1=80 v1=19"})
}
