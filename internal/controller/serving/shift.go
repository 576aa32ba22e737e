package serving

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/scale"
)

const (
	// scalingPoll is how often a Route looks whether its revisions have the instances for their shares.
	scalingPoll = 20 * time.Millisecond
	// scalingPatience bounds that wait. After it, what instances there are must do.
	scalingPatience = 2 * time.Minute
)

// A course is the traffic that the gateway has for a Route. The cached status may be older.
type course struct {
	uid      types.UID
	split    split
	rollouts rollouts
	// scaling is when the present wait for instances began.
	scaling time.Time
	// guards has the last known policy of each revision that the Route names.
	guards map[string]guard
}

// courseOf returns a Route's course, which after a start is what its status says.
func (c *routeController) courseOf(route *servingv1.Route) *course {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := client.ObjectKeyFromObject(route)
	if known := c.courses[key]; known == nil || known.uid != route.UID {
		c.courses[key] = &course{uid: route.UID, split: slices.Clone(route.Status.Traffic)}
	}
	return c.courses[key]
}

// shift moves a course as far towards the goal as is due, once the revisions that gain have the
// instances for it. It returns what is still under way, and when to look again.
func (c *routeController) shift(ctx context.Context, namespace string, course *course, goal split, duration time.Duration) (verdict, time.Duration) {
	now := time.Now()
	next, going := course.rollouts.advance(course.split, goal, c.lineages(ctx, namespace, slices.Concat(course.split, goal)), duration, now)
	if unready := c.prepare(namespace, course.split, next); unready != "" {
		if course.scaling.IsZero() {
			course.scaling = now
		}
		if now.Sub(course.scaling) < scalingPatience {
			return unknown("RolloutInProgress", "Revision %q is starting instances for its share of the requests.", unready), scalingPoll
		}
	}
	course.split, course.rollouts, course.scaling = next, going, time.Time{}
	if len(going) > 0 {
		return unknown("RolloutInProgress", "Traffic is moving to the latest revision over %v.", duration), rolloutStep(duration)
	}
	return fine, 0
}

func (c *routeController) lineages(ctx context.Context, namespace string, targets split) map[string]lineage {
	found := map[string]lineage{}
	for _, target := range targets {
		revision, _ := loop.Find[servingv1.Revision](ctx, c.client, namespace, target.RevisionName)
		if revision != nil && revision.DeletionTimestamp == nil && !revision.IsFailed() {
			found[revision.Name] = lineage{revision.Labels[servingv1.ConfigurationLabel], generationOf(revision)}
		}
	}
	return found
}

// prepare tells each revision whose share grows what load to expect. It names one that is not ready for it.
func (c *routeController) prepare(namespace string, current, next split) (unready string) {
	before, after := current.shares(), next.shares()
	var load scale.Demand
	for name := range before {
		if p := c.Pools.Get(pool.Key{Namespace: namespace, Name: name}); p != nil {
			demand := p.Demand()
			if after[name] > before[name] { // or the instances started here would call for more
				demand.Instances = 0
			}
			load = load.Add(demand, 1)
		}
	}
	for name, percent := range after {
		p := c.Pools.Get(pool.Key{Namespace: namespace, Name: name})
		if p != nil && percent > before[name] && !p.Expect(scale.Demand{}.Add(load, float64(percent)/100)) {
			unready = max(unready, name)
		}
	}
	return unready
}

func (s split) shares() map[string]int {
	shares := map[string]int{}
	for _, target := range s {
		if share(target) > 0 {
			shares[target.RevisionName] += share(target)
		}
	}
	return shares
}
