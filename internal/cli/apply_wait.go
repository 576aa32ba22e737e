package cli

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// awaitApplied waits for all the Services and Functions together, so that a slow one does not hide another's
// failure, then for the DomainMappings and Brokers, which depend on them, and last for the triggers.
func (c *client) awaitApplied(ctx context.Context, w waitFlags, manifests []manifest, outcomes []string) error {
	ctx, cancel := w.bound(ctx)
	defer cancel()
	// Another object, such as a Secret, may be what a failed one lacked. So may an earlier command's.
	supplied := false
	for i, m := range manifests {
		supplied = supplied || outcomes[i] != outcomeUnchanged && m.GroupVersionKind().Group != servingv1.GroupName && m.functionName() == "" && !m.isTrigger() && !m.isBroker()
	}
	runs := func(m manifest) bool {
		return m.GroupVersionKind() == serviceKind || m.functionName() != "" && m.scales == nil
	}
	leads := func(m manifest) bool { return m.GroupVersionKind() == domainKind || m.isBroker() }
	for _, awaited := range []func(manifest) bool{runs, leads, manifest.isTrigger} {
		urls := make([]string, len(manifests))
		group, ctx := errgroup.WithContext(ctx)
		for i, m := range manifests {
			if !awaited(m) {
				continue
			}
			w := w
			w.lenient = supplied || outcomes[i] == outcomeUnchanged || !runs(m)
			// A new one that fails has had what was supplied from its start.
			w.supplied = supplied && runs(m) && outcomes[i] == outcomeUnchanged
			group.Go(func() (err error) {
				urls[i], err = c.awaitURL(ctx, w, m, outcomes[i] == outcomeUnchanged)
				return err
			})
		}
		err := group.Wait()
		for _, url := range urls {
			if url != "" {
				fmt.Fprintln(c.stdout, url)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *client) awaitURL(ctx context.Context, w waitFlags, m manifest, unchanged bool) (string, error) {
	if m.GroupVersionKind() == domainKind {
		return c.awaitDomain(ctx, w, m.GetNamespace(), m.GetName())
	}
	if m.isTrigger() || m.isBroker() {
		return c.awaitTrigger(ctx, w, m)
	}
	if name := m.functionName(); name != "" {
		fn, err := c.awaitFunction(ctx, w, m.GetNamespace(), name, name+": ", unchanged)
		if err != nil {
			return "", err
		}
		return fn.Status.URL, nil
	}
	svc, err := c.awaitReady(ctx, w, m.GetNamespace(), m.GetName())
	if err != nil {
		return "", err
	}
	return svc.Status.URL, nil
}
