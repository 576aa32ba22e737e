package serving

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/settings"
)

// collector deletes the revisions of a Configuration that config-gc no longer keeps.
type collector struct {
	*Controllers
	loop.Trigger
}

func (c *collector) setup(mgr manager.Manager) error {
	return loop.For(mgr, &servingv1.Configuration{}, "serving-revision-collector").
		Watches(&servingv1.Revision{}, enqueue(configurationOf), exceptScaling()).
		WatchesRawSource(&c.Trigger).
		Complete(loop.After(c.restored, c.reconcile))
}

func (c *collector) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, req.Namespace, req.Name)
	if config == nil || config.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	var revisions servingv1.RevisionList
	if err := c.indexed(ctx, &revisions, config.Namespace, byOwner, string(config.UID)); err != nil {
		return reconcile.Result{}, err
	}
	var unused []*servingv1.Revision
	for i := range revisions.Items {
		revision := &revisions.Items[i]
		// The label trails a Route that has just come to name the revision.
		if revision.Labels[servingv1.RoutingStateLabel] == servingv1.RoutingStateReserve && revision.DeletionTimestamp == nil &&
			revision.Annotations[servingv1.NoGCAnnotation] != "true" && !slices.Contains(latestRevisions(config), revision.Name) &&
			generationOf(revision) < config.Generation && len(c.routesBy(ctx, revision.Namespace, byRevision, revision.Name)) == 0 {
			unused = append(unused, revision)
		}
	}
	doomed, next := expired(unused, c.Settings().GC, time.Now())
	for _, revision := range doomed {
		if err := c.client.Delete(ctx, revision.DeepCopy(), client.Preconditions{ResourceVersion: &revision.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// expired returns the unused revisions that are to go now, and the time until the next one is, or 0.
func expired(unused []*servingv1.Revision, rules settings.GC, now time.Time) (doomed []*servingv1.Revision, next time.Duration) {
	slices.SortFunc(unused, func(a, b *servingv1.Revision) int {
		return cmp.Or(lastActive(a).Compare(lastActive(b)), cmp.Compare(generationOf(a), generationOf(b)))
	})
	var kept []*servingv1.Revision
	timed := rules.RetainSinceCreate != settings.Disabled || rules.RetainSinceLastActive != settings.Disabled
	for _, revision := range unused {
		// A limit that is disabled is negative, and so always past.
		wait := max(revision.CreationTimestamp.Add(rules.RetainSinceCreate).Sub(now), lastActive(revision).Add(rules.RetainSinceLastActive).Sub(now))
		switch {
		case !timed || len(unused)-len(doomed) <= rules.MinNonActive:
		case wait <= 0:
			doomed = append(doomed, revision)
			continue
		case next == 0 || wait < next:
			next = wait
		}
		kept = append(kept, revision)
	}
	if rules.MaxNonActive != settings.Disabled {
		doomed = append(doomed, kept[:max(0, len(kept)-rules.MaxNonActive)]...)
	}
	return doomed, next
}

func lastActive(revision *servingv1.Revision) time.Time {
	if at, err := time.Parse(time.RFC3339, revision.Annotations[servingv1.RoutingStateModifiedAnnotation]); err == nil {
		return at
	}
	return revision.CreationTimestamp.Time
}
