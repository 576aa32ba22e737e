package serving

import (
	"cmp"
	"slices"
	"time"
)

// A lineage says which Configuration a revision comes from, and in which generation.
type lineage struct {
	configuration string
	generation    int64
}

// A rollout is the move of one Configuration's traffic to its latest revision.
type rollout struct {
	revision string
	began    time.Time
	base     int // the revision's share at that time, which is above 1 after a restart
}

// rollouts are those of one Route, by Configuration.
type rollouts map[string]rollout

// advance returns the split on the way from current to goal that is due now, and the rollouts that
// are not complete with it. lineages holds the revisions that can take requests. A tag moves to the
// new revision at once, and only shares that follow the latest revision move slowly.
func (r rollouts) advance(current, goal split, lineages map[string]lineage, duration time.Duration, now time.Time) (split, rollouts) {
	next, going := slices.Clone(goal), rollouts{}
	for i, target := range goal {
		to := target.RevisionName
		first := slices.IndexFunc(goal, func(t trafficTarget) bool { return followsLatest(t) && t.RevisionName == to })
		if duration == 0 || i != first {
			continue
		}
		family, total := lineages[to].configuration, goal.latestShare(to)
		older := slices.DeleteFunc(slices.Clone(current), func(t trafficTarget) bool {
			from, usable := lineages[t.RevisionName]
			return !usable || from.configuration != family || !followsLatest(t) || t.RevisionName == to || share(t) == 0
		})
		// The oldest keeps its share longest: it is the one that has proved itself.
		slices.SortStableFunc(older, func(a, b trafficTarget) int {
			return cmp.Compare(lineages[a.RevisionName].generation, lineages[b.RevisionName].generation)
		})
		state := r[family]
		if state.revision != to {
			state = rollout{to, now, max(1, current.latestShare(to))}
		}
		left := total - state.base - int(float64(total-1)*float64(now.Sub(state.began))/float64(duration))
		for _, old := range older {
			if kept := min(left, share(old)); kept > 0 {
				left -= kept
				next = next.takeFromLatest(to, kept).add("", old.RevisionName, true, kept)
				going[family] = state
			}
		}
	}
	return next, going
}

func (s split) latestShare(revision string) (total int) {
	for _, target := range s {
		if followsLatest(target) && target.RevisionName == revision {
			total += share(target)
		}
	}
	return total
}

func (s split) takeFromLatest(revision string, points int) split {
	for i, target := range s {
		if followsLatest(target) && target.RevisionName == revision {
			taken := min(points, share(target))
			s[i].Percent, points = new(int64(share(target)-taken)), points-taken
		}
	}
	return s
}

// rolloutStep is the time between two steps: that of one point, but no less than a second.
func rolloutStep(duration time.Duration) time.Duration { return max(time.Second, duration/100) }
