package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

const staleStatusNote = "The server has not acted on the last change yet, so what follows is about the one before."

func newDescribe() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "describe (NAME | KIND/NAME)",
		Short: "Show the state of a service, function or trigger, and why it has scaled or failed",
		Long: `Show a service's or function's URL, conditions, traffic, revisions, last scaling
decisions, domains, triggers and warnings. KIND/NAME shows a trigger or a broker.`,
		Example: `  rouse describe shop
  rouse describe kafkatrigger/orders`,
		Args: needArgs(1, 1),
	}
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if strings.Contains(args[0], "/") {
			return c.describeTrigger(ctx, args[0], format)
		}
		svc, err := c.service(ctx, args[0])
		var fn *functions.Function
		if unbuilt, ok := errors.AsType[*unbuiltError](err); ok {
			fn, svc, err = unbuilt.function, asService(unbuilt.function), nil
		} else if err == nil && belongsToFunction(svc) {
			fn, err = c.findFunction(ctx, svc.Name)
		}
		switch {
		case err != nil:
			return err
		case format != "" && fn != nil:
			return format.print(c.stdout, fitToPrint(fn, functionKind))
		case format != "":
			return format.print(c.stdout, fitToPrint(svc, serviceKind))
		}
		revisions, err := c.revisions(ctx, svc)
		if err != nil {
			return err
		}
		domains, err := c.domainsOf(ctx, svc)
		if err != nil {
			return err
		}
		triggers, err := c.triggersOf(ctx, svc, fn)
		if err != nil {
			return err
		}
		warnings, err := c.warningRows(ctx, revisions)
		if err != nil {
			return err
		}
		summary := summaryRows(svc)
		for _, key := range settings.PolicyAnnotations {
			if value := svc.Annotations[key]; value != "" {
				summary = append(summary, []string{"Policy:", key + ": " + value})
			}
		}
		if fn != nil {
			summary = append(summary, functionRows(fn)...)
			svc.Generation, svc.Status.Status = fn.Generation, fn.Status.Status
			// A tool's message has lines, which a table would run together.
			if state := fn.Status.Condition(servingv1.ConditionReady); strings.Contains(state.Message, "\n") {
				defer fmt.Fprintf(c.stdout, "\n%s\n", state.Message)
			}
		}
		if svc.Status.ObservedGeneration != svc.Generation {
			c.say(staleStatusNote)
		}
		scaling, scaled := c.scalingRows(ctx, svc.Name)
		return printSections(c.stdout, summary, conditionRows(&svc.Status.Status, fn != nil), trafficRows(svc.Status.Traffic),
			revisionRows(revisions), scaling, scaled, domainRows(domains), triggerRows(triggers), warnings)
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

func functionRows(fn *functions.Function) [][]string {
	rows := [][]string{{"Runtime:", fn.Spec.Runtime}, {"Handler:", fn.Spec.Handler}, {"Built with:", toolchainOf(fn)}}
	for _, warning := range fn.Status.Warnings {
		rows = append(rows, []string{"Warning:", warning})
	}
	return rows
}

func conditionRows(status *servingv1.Status, firstLines bool) [][]string {
	rows := [][]string{{"CONDITION", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range status.Conditions {
		if firstLines {
			c.Message, _, _ = strings.Cut(c.Message, "\n")
		}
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
