package cli

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newTraffic() *cobra.Command {
	var tags, untags []string
	var waiting waitFlags
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "traffic NAME [REVISION=PERCENT...]",
		Short: "Show or change how a service's requests are shared between revisions",
		Long: `Show or change how a service's requests are shared between revisions.

Shares replace the whole split, and add up to 100. REVISION is a revision's name,
a tag, or @latest, which moves to each new revision once that is ready.
A tag gives a revision a URL of its own, whatever its share.`,
		Example: `  rouse traffic shop
  rouse traffic shop shop-00001=90 @latest=10 --tag @latest=preview
  rouse traffic shop @latest=100 --untag preview`,
		Args: needArgs(1, math.MaxInt),
	}
	cmd.Flags().StringSliceVar(&tags, "tag", nil, "tag a revision, as `REVISION=TAG`; repeatable")
	cmd.Flags().StringSliceVar(&untags, "untag", nil, "remove a `TAG`; repeatable")
	waiting.register(cmd, "the new split is in force")
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name, shares := args[0], args[1:]
		if len(shares)+len(tags)+len(untags) == 0 {
			svc, err := c.service(ctx, name)
			if err != nil {
				return err
			}
			return c.printTraffic(svc, format)
		}
		c.announce("Changing the traffic of service "+name, c.namespace)
		svc, err := c.reroute(ctx, name, waiting, func(s *split, _ *servingv1.Service, _ []servingv1.Revision) error {
			for _, tag := range untags {
				if err := s.untag(tag); err != nil {
					return err
				}
			}
			for _, pair := range tags {
				if err := s.tag(pair); err != nil {
					return err
				}
			}
			if len(shares) == 0 {
				return nil
			}
			return s.assign(shares)
		})
		if err != nil || !waiting.enabled {
			return err
		}
		return c.printTraffic(svc, format)
	})
}

// reroute stores the split that edit makes. It waits for RoutesReady and not for Ready, which stays
// False for as long as the newest revision is a failed one.
func (c *client) reroute(ctx context.Context, name string, w waitFlags, edit func(*split, *servingv1.Service, []servingv1.Revision) error) (svc *servingv1.Service, err error) {
	err = retryRaces(func() error {
		if svc, err = c.service(ctx, name); err != nil {
			return err
		}
		revisions, err := c.revisions(ctx, svc)
		if err != nil {
			return err
		}
		s := split(slices.Clone(svc.Spec.Traffic))
		if err := edit(&s, svc, revisions); err != nil {
			return err
		}
		svc.Spec.Traffic = s.pruned()
		if err := c.checkTargets(svc, revisions); err != nil {
			return err
		}
		svc, err = c.services(c.namespace).Update(ctx, svc, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	if err != nil || !w.enabled {
		return svc, err
	}
	return c.awaitService(ctx, w, c.namespace, name, servingv1.ConditionRoutesReady)
}

// checkTargets refuses a split that the server would store but could never route.
func (c *client) checkTargets(svc *servingv1.Service, revisions []servingv1.Revision) error {
	for _, t := range svc.Spec.Traffic {
		if t.RevisionName == "" {
			continue
		}
		revision, err := c.findRevision(svc, revisions, t.RevisionName)
		if err != nil {
			return err
		}
		if revision.IsFailed() {
			return fmt.Errorf("revision %s has failed (%s); leave it out of the split, and remove any tag on it",
				revision.Name, revision.Status.Condition(servingv1.ConditionReady).Message)
		}
	}
	return nil
}

func (c *client) printTraffic(svc *servingv1.Service, format outputFormat) error {
	switch {
	case format != "":
		return format.print(c.stdout, append(split{}, svc.Status.Traffic...))
	case len(svc.Status.Traffic) == 0:
		c.say("No revision of %s takes requests yet; %s shows why.", svc.Name, c.suggest(svc.Namespace, "describe", svc.Name))
		return nil
	}
	return printTable(c.stdout, trafficRows(svc.Status.Traffic))
}

func trafficRows(targets []servingv1.TrafficTarget) [][]string {
	rows := [][]string{{"TRAFFIC", "REVISION", "FOLLOWS", "TAG", "URL"}}
	for _, t := range targets {
		var follows string
		if ptr.Deref(t.LatestRevision, false) {
			follows = latestTarget
		}
		rows = append(rows, []string{fmt.Sprintf("%d%%", share(t)), t.RevisionName, follows, t.Tag, t.URL})
	}
	return rows
}
