package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newDescribe() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:               "describe NAME",
		Short:             "Show a service's URL, conditions, traffic, revisions, domains and warnings",
		Example:           "  rouse describe shop",
		Args:              needArgs(1, 1),
		ValidArgsFunction: completeService,
	}
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		svc, err := c.service(ctx, args[0])
		if err != nil {
			return err
		}
		if format != "" {
			svc.SetGroupVersionKind(serviceKind)
			svc.ManagedFields = nil
			return format.print(c.stdout, svc)
		}
		revisions, err := c.revisions(ctx, svc)
		if err != nil {
			return err
		}
		domains, err := c.domainsOf(ctx, svc)
		if err != nil {
			return err
		}
		warnings, err := c.warningRows(ctx, revisions)
		if err != nil {
			return err
		}
		if svc.Status.ObservedGeneration != svc.Generation {
			c.say("The server has not acted on the last change yet, so what follows is about the one before.")
		}
		if err := printTable(c.stdout, summaryRows(svc)); err != nil {
			return err
		}
		for _, rows := range [][][]string{conditionRows(svc), trafficRows(svc.Status.Traffic), revisionRows(revisions), domainRows(domains), warnings} {
			if len(rows) == 1 {
				continue
			}
			fmt.Fprintln(c.stdout)
			if err := printTable(c.stdout, rows); err != nil {
				return err
			}
		}
		return nil
	})
}

func summaryRows(svc *servingv1.Service) [][]string {
	return [][]string{
		{"Name:", svc.Name},
		{"Namespace:", svc.Namespace},
		{"URL:", svc.Status.URL},
		{"Internal URL:", ptr.Deref(svc.Status.Address, servingv1.Addressable{}).URL},
		{"Age:", age(svc.CreationTimestamp.Time)},
	}
}

func conditionRows(svc *servingv1.Service) [][]string {
	rows := [][]string{{"CONDITION", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range svc.Status.Conditions {
		rows = append(rows, []string{string(c.Type), string(c.Status), c.Reason, c.Message})
	}
	return rows
}

func revisionRows(revisions []servingv1.Revision) [][]string {
	rows := [][]string{{"REVISION", "READY", "REPLICAS", "AGE", "IMAGE", "MESSAGE"}}
	for _, r := range revisions {
		var image string
		if container := r.Spec.ServingContainer(); container != nil {
			image = container.Image
		}
		ready := readiness(&r.Status.Status, r.Generation)
		replicas := fmt.Sprintf("%d/%d", ptr.Deref(r.Status.ActualReplicas, 0), ptr.Deref(r.Status.DesiredReplicas, 0))
		rows = append(rows, []string{r.Name, string(ready.Status), replicas, age(r.CreationTimestamp.Time), image, cmp.Or(ready.Message, ready.Reason, lackOfRoom(&r))})
	}
	return rows
}

// lackOfRoom is the one trouble that a Ready revision has in its status.
func lackOfRoom(r *servingv1.Revision) string {
	if active := r.Status.Condition(servingv1.ConditionActive); active.Reason == "Unschedulable" {
		return active.Message
	}
	return ""
}
