package serving

import (
	"context"
	"slices"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

// routesOf returns the Routes that send a revision requests, or will once it is ready. A Route's
// status is written after the gateway's table, so a revision that no status names gets no more.
// superseded says that a later revision is ready.
func (c *Controllers) routesOf(ctx context.Context, revision *servingv1.Revision) (listed string, superseded bool, err error) {
	routes := c.routesBy(ctx, revision.Namespace, byRevision, revision.Name)
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, revision.Namespace, revision.Labels[servingv1.ConfigurationLabel])
	if config == nil {
		return joinNames(routes), false, err
	}
	if generationOf(revision) >= config.Generation || slices.Contains(latestRevisions(config), revision.Name) {
		return joinNames(append(routes, c.routesBy(ctx, revision.Namespace, byConfiguration, config.Name)...)), false, nil
	}
	ready, err := loop.Find[servingv1.Revision](ctx, c.client, revision.Namespace, config.Status.LatestReadyRevisionName)
	return joinNames(routes), ready != nil && generationOf(ready) > generationOf(revision), err
}

// markRouting records on a revision which Routes refer to it, and reports whether that is a change.
func markRouting(revision *servingv1.Revision, routes string, superseded bool) bool {
	was := revision.Labels[servingv1.RoutingStateLabel]
	state := servingv1.RoutingStateActive
	if routes == "" {
		// A revision is made before its Route, and must get to prove itself whether it is routed or not.
		if !superseded && (was != servingv1.RoutingStateActive || !settled(revision)) {
			return false
		}
		state = servingv1.RoutingStateReserve
	}
	if was == state && revision.Annotations[servingv1.RoutesAnnotation] == routes {
		return false
	}
	revision.Annotations = withRoutes(revision.Annotations, routes)
	if was != state {
		setRoutingState(revision, state)
	}
	return true
}

func setRoutingState(revision *servingv1.Revision, state string) {
	revision.Labels = merged(revision.Labels, map[string]string{servingv1.RoutingStateLabel: state})
	revision.Annotations[servingv1.RoutingStateModifiedAnnotation] = time.Now().UTC().Format(time.RFC3339)
}

func settled(revision *servingv1.Revision) bool { return revision.IsReady() || revision.IsFailed() }

// reachable reports whether a revision may keep instances. One that has failed may only while a Route wants it.
func reachable(revision *servingv1.Revision) bool {
	state := revision.Labels[servingv1.RoutingStateLabel]
	return state == servingv1.RoutingStateActive || state != servingv1.RoutingStateReserve && !revision.IsFailed()
}

// revisionsOfConfiguration names those that a change of the latest ones may supersede.
func (c *Controllers) revisionsOfConfiguration(ctx context.Context, config *servingv1.Configuration) []string {
	names := latestRevisions(config)
	var revisions servingv1.RevisionList
	_ = c.indexed(ctx, &revisions, config.Namespace, byOwner, string(config.UID))
	for i := range revisions.Items {
		if revision := &revisions.Items[i]; revision.Labels[servingv1.RoutingStateLabel] != servingv1.RoutingStateReserve {
			names = append(names, revision.Name)
		}
	}
	return names
}

// revisionsOfRoute names the revisions whose routing state a Route bears on.
func (c *Controllers) revisionsOfRoute(ctx context.Context, route *servingv1.Route) []string {
	names := namedRevisions(route)
	for _, name := range followedConfigurations(route) {
		if config, _ := loop.Find[servingv1.Configuration](ctx, c.client, route.Namespace, name); config != nil {
			names = append(names, latestRevisions(config)...)
		}
	}
	return names
}

func latestRevisions(config *servingv1.Configuration) []string {
	return []string{config.Status.LatestCreatedRevisionName, config.Status.LatestReadyRevisionName}
}
