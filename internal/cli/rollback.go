package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newRollback() *cobra.Command {
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Send all of a service's requests to an earlier revision",
		Long: `Send all of a service's requests to REVISION, or to the ready revision before the
newest one that gets requests now. After a failed deploy it is the revision that still
serves. Tags stay. So does the traffic, through later deploys, until "rouse traffic NAME @latest=100".`,
		Example: `  rouse rollback shop
  rouse rollback shop shop-00003`,
		Args: needArgs(1, 2),
	}
	waiting.register(cmd, "the revision gets the requests")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name := args[0]
		c.announce("Rolling back service "+name, c.namespace)
		var target string
		svc, err := c.reroute(ctx, name, waiting, func(s *split, svc *servingv1.Service, revisions []servingv1.Revision) error {
			if len(args) == 2 {
				if _, err := c.findRevision(svc, revisions, args[1]); err != nil {
					return err
				}
				target = args[1]
			} else if unfinished, err := c.hasUnfinishedDeploy(ctx, svc); err != nil {
				return err
			} else if target = previousRevision(svc, revisions, unfinished); target == "" {
				return fmt.Errorf("service %s has no earlier ready revision; %s lists its revisions", name, c.suggest(c.namespace, "describe", name))
			}
			return s.assign([]string{target + "=100"})
		})
		if err != nil {
			return err
		}
		c.say("%s: traffic is pinned to %s, and new revisions get none; to follow the latest again, run %s",
			name, target, c.suggest(c.namespace, "traffic", name, latestTarget+"=100"))
		if !waiting.enabled {
			return nil
		}
		return c.printTraffic(svc, "")
	})
}

// hasUnfinishedDeploy reports whether the last change has failed or is under way. That of a function
// may not have got as far as a revision.
func (c *client) hasUnfinishedDeploy(ctx context.Context, svc *servingv1.Service) (bool, error) {
	if svc.Status.LatestCreatedRevisionName != svc.Status.LatestReadyRevisionName {
		return true, nil
	}
	if !belongsToFunction(svc) {
		return false, nil
	}
	fn, err := c.findFunction(ctx, svc.Name)
	if fn == nil {
		return false, err
	}
	return fn.Status.ObservedGeneration != fn.Generation || fn.Status.Condition(functions.ConditionBuilt).Status != corev1.ConditionTrue, nil
}

// previousRevision returns the newest ready revision that is older than the newest one with a share,
// or "". So a second rollback goes a step further back, and that of a canary drops the canary.
func previousRevision(svc *servingv1.Service, newestFirst []servingv1.Revision, unfinished bool) string {
	// After a deploy that has failed, the revision to go back to is the one that still serves.
	pinned := slices.ContainsFunc(svc.Spec.Traffic, func(t servingv1.TrafficTarget) bool { return share(t) > 0 && t.RevisionName != "" })
	if !pinned && unfinished {
		return svc.Status.LatestReadyRevisionName
	}
	passed := false
	for _, r := range newestFirst {
		if passed && r.IsReady() {
			return r.Name
		}
		passed = passed || slices.ContainsFunc(svc.Spec.Traffic, func(t servingv1.TrafficTarget) bool {
			return share(t) > 0 && cmp.Or(t.RevisionName, svc.Status.LatestReadyRevisionName) == r.Name
		})
	}
	return ""
}
