package serving

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

const revisionMissing = "RevisionMissing"

// A split is a Route's traffic with every target resolved to a revision, as its status shows it.
type split []trafficTarget

type trafficTarget = servingv1.TrafficTarget

func followsLatest(target servingv1.TrafficTarget) bool {
	return ptr.Deref(target.LatestRevision, false)
}

func share(target servingv1.TrafficTarget) int { return int(ptr.Deref(target.Percent, 0)) }

// add sums targets that are alike.
func (s split) add(tag, revision string, latest bool, percent int) split {
	i := slices.IndexFunc(s, func(t servingv1.TrafficTarget) bool {
		return t.Tag == tag && t.RevisionName == revision && followsLatest(t) == latest
	})
	if i >= 0 {
		s[i].Percent = new(int64(share(s[i]) + percent))
		return s
	}
	return append(s, servingv1.TrafficTarget{Tag: tag, RevisionName: revision, LatestRevision: new(latest), Percent: new(int64(percent))})
}

// resolve returns the split that a Route's spec asks for. It is nil if a share of the requests would
// go to a revision that cannot take them: the split in force then stays. A target with no share
// holds nothing back, so that requests can always be taken away from a broken revision.
func (c *routeController) resolve(ctx context.Context, route *servingv1.Route) (resolved split, assigned verdict, err error) {
	assigned, usable := fine, true
	for _, target := range route.Spec.Traffic {
		name, problem, err := c.resolveTarget(ctx, route, target)
		if err != nil {
			return nil, assigned, err
		}
		assigned = assigned.worse(problem)
		usable = usable && (problem.status == corev1.ConditionTrue || share(target) == 0)
		if name != "" {
			resolved = resolved.add(target.Tag, name, target.RevisionName == "", share(target))
		}
	}
	if !usable {
		return nil, assigned, nil
	}
	return resolved, assigned, nil
}

// resolveTarget returns a revision's name only if the revision has a pool.
func (c *routeController) resolveTarget(ctx context.Context, route *servingv1.Route, target servingv1.TrafficTarget) (string, verdict, error) {
	name := target.RevisionName
	if name == "" {
		var problem verdict
		var err error
		if name, problem, err = c.latestReady(ctx, route.Namespace, target.ConfigurationName); name == "" {
			return "", problem, err
		}
	}
	revision, err := loop.Find[servingv1.Revision](ctx, c.client, route.Namespace, name)
	if err != nil {
		return "", fine, err
	}
	service := route.Labels[servingv1.ServiceLabel]
	switch {
	case revision == nil || revision.DeletionTimestamp != nil:
		problem, err := c.absentRevision(ctx, route, name)
		return "", problem, err
	case service != "" && revision.Labels[servingv1.ServiceLabel] != service:
		return "", failed("RevisionNotOwned", "Revision %q belongs to another Service: name one of this Service's revisions.", name), nil
	case revision.IsReady():
		return name, fine, nil
	case !revision.IsFailed():
		return "", unknown(revisionMissing, "Revision %q is not ready yet.", name), nil
	}
	problem := failed(revisionMissing, "Revision %q failed: %s", name, readiness(&revision.Status.Status).message)
	if !pinned(revision) {
		name = ""
	}
	return name, problem, nil
}

func (c *routeController) latestReady(ctx context.Context, namespace, name string) (string, verdict, error) {
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, namespace, name)
	if config == nil && err == nil {
		config, err = loop.Find[servingv1.Configuration](ctx, c.live, namespace, name)
	}
	switch {
	case err != nil:
		return "", fine, err
	case config == nil:
		return "", failed("ConfigurationMissing", "Configuration %q does not exist: create it, or name another.", name), nil
	case config.Status.LatestReadyRevisionName != "":
		return config.Status.LatestReadyRevisionName, fine, nil
	case config.IsFailed():
		return "", failed(revisionMissing, "Configuration %q has no ready Revision.", name), nil
	}
	return "", unknown(revisionMissing, "Configuration %q is waiting for a Revision to become ready.", name), nil
}

// absentRevision tells a revision that is about to be made from one that never will be.
func (c *routeController) absentRevision(ctx context.Context, route *servingv1.Route, name string) (verdict, error) {
	coming := unknown(revisionMissing, "Revision %q is not ready yet.", name)
	if service := route.Labels[servingv1.ServiceLabel]; service != "" {
		config, err := loop.Find[servingv1.Configuration](ctx, c.live, route.Namespace, service)
		if err != nil || config != nil && !config.IsFailed() && newRevision(config).Name == name {
			return coming, err
		}
	}
	revision, err := loop.Find[servingv1.Revision](ctx, c.live, route.Namespace, name)
	if err != nil || revision != nil && revision.DeletionTimestamp == nil {
		return coming, err
	}
	return failed(revisionMissing, "Revision %q does not exist: name one that does.", name), nil
}
