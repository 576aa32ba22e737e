package cli

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// awaitService waits for a condition of a service.
func (c *client) awaitService(ctx context.Context, w waitFlags, namespace, name string, condition servingv1.ConditionType) (*servingv1.Service, error) {
	describe := c.suggest(namespace, "describe", name)
	return awaitGoal(ctx, c, w, following(c.services(namespace)), goal[*servingv1.Service]{
		noun: "service", name: name, condition: condition,
		status:  func(svc *servingv1.Service) *servingv1.Status { return &svc.Status.Status },
		inspect: describe, diagnose: func(*servingv1.Service) string { return describe + " or " + c.suggest(namespace, "logs", name) },
	})
}

// awaitReady waits for a service to be Ready, and says so if its newest revision is left without requests.
func (c *client) awaitReady(ctx context.Context, w waitFlags, namespace, name string) (*servingv1.Service, error) {
	svc, err := c.awaitService(ctx, w, namespace, name, servingv1.ConditionReady)
	if err != nil {
		c.noteWhatServes(ctx, namespace, name, false)
		return nil, err
	}
	newest := svc.Status.LatestReadyRevisionName
	c.say("%s: revision %s is ready", name, newest)
	if revision, err := c.revisionAPI(namespace).Get(ctx, newest, metav1.GetOptions{}); err == nil && lackOfRoom(revision) != "" {
		c.say("%s: it has fewer instances than it asks for. %s", name, lackOfRoom(revision))
	}
	c.noteIfPinned(svc, newest)
	return svc, nil
}

// noteWhatServes tells a user whose deploy has failed that the service is not down.
func (c *client) noteWhatServes(ctx context.Context, namespace, name string, madeNoRevision bool) {
	svc, err := c.services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return
	}
	for _, t := range svc.Status.Traffic {
		if share(t) > 0 && (madeNoRevision || t.RevisionName != svc.Status.LatestCreatedRevisionName) {
			c.say("%s: revision %s still gets %d%% of the requests", name, t.RevisionName, share(t))
		}
	}
}

// noteIfPinned says so if the newest revision gets no requests. Its name is "" while that is not known.
func (c *client) noteIfPinned(svc *servingv1.Service, newest string) {
	for _, t := range svc.Spec.Traffic {
		if share(t) > 0 && (t.RevisionName == "" || t.RevisionName == newest) {
			return
		}
	}
	c.say("%s: traffic is pinned, so %s gets none of it; to send it all there, run %s",
		svc.Name, cmp.Or(newest, "the new revision"), c.suggest(svc.Namespace, "traffic", svc.Name, latestTarget+"=100"))
}

// noteIfFunctionPinned is for a change to a function that is not waited for.
func (c *client) noteIfFunctionPinned(ctx context.Context, name string) {
	if svc, err := c.services(c.namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
		c.noteIfPinned(svc, "")
	}
}
