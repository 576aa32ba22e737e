package serving

import (
	"context"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// routesOf returns the Routes that send a revision requests, or will once it is ready. A Route's
// status is written after the gateway's table, so a revision that no status names gets no more.
func (c *Controllers) routesOf(ctx context.Context, revision *servingv1.Revision) (string, error) {
	routes := c.routesBy(ctx, revision.Namespace, byRevision, revision.Name)
	config, err := find[servingv1.Configuration](ctx, c.client, revision.Namespace, revision.Labels[servingv1.ConfigurationLabel])
	if err != nil {
		return "", err
	}
	if config != nil && (generationOf(revision) >= config.Generation ||
		revision.Name == config.Status.LatestCreatedRevisionName || revision.Name == config.Status.LatestReadyRevisionName) {
		routes = append(routes, c.routesBy(ctx, revision.Namespace, byConfiguration, config.Name)...)
	}
	return joinNames(routes), nil
}

// markRouting records on a revision which Routes refer to it, and reports whether that is a change.
func markRouting(revision *servingv1.Revision, routes string) bool {
	was := revision.Labels[servingv1.RoutingStateLabel]
	state := servingv1.RoutingStateActive
	if routes == "" {
		// A revision is made before its Route, and starting it says nothing yet of whether it is wanted.
		if was != servingv1.RoutingStateActive || !revision.IsReady() && !revision.IsFailed() {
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

// reachable reports whether a revision may keep instances. One that has yet to prove itself may,
// routed or not, and one that has failed only while a Route wants it.
func reachable(revision *servingv1.Revision) bool {
	switch state := revision.Labels[servingv1.RoutingStateLabel]; {
	case state == servingv1.RoutingStateActive:
		return true
	case revision.IsReady():
		return state != servingv1.RoutingStateReserve
	}
	return !revision.IsFailed()
}

// revisionsOfRoute names the revisions whose routing state a Route bears on.
func (c *Controllers) revisionsOfRoute(ctx context.Context, route *servingv1.Route) []string {
	names := namedRevisions(route)
	for _, name := range followedConfigurations(route) {
		if config, _ := find[servingv1.Configuration](ctx, c.client, route.Namespace, name); config != nil {
			names = append(names, latestRevisions(ctx, config)...)
		}
	}
	return names
}

func latestRevisions(_ context.Context, config *servingv1.Configuration) []string {
	return []string{config.Status.LatestCreatedRevisionName, config.Status.LatestReadyRevisionName}
}
