package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newList() *cobra.Command {
	var everywhere bool
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List services and functions",
		Example: `  rouse list
  rouse list -A -o json`,
		Args: needArgs(0, 0),
	}
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the services of every namespace")
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		namespace, where := c.scope(everywhere)
		list, err := c.services(namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("the server at %s does not serve %s; choose one that runs Rouse with --kubeconfig or --context", c.config.Host, servingv1.GroupVersion)
		case err != nil:
			return err
		case format != "":
			return format.printList(c.stdout, list, servingv1.GroupVersion.WithKind("ServiceList"))
		}
		if err := c.addFunctions(ctx, namespace, list); err != nil {
			return err
		}
		if len(list.Items) == 0 {
			c.say("There are no services in %s.", where)
			return nil
		}
		rows := [][]string{{"NAMESPACE", "NAME", "URL", "LATEST", "AGE", "READY", "REASON"}}
		for _, svc := range list.Items {
			ready := readiness(&svc.Status.Status, svc.Generation)
			rows = append(rows, []string{svc.Namespace, svc.Name, svc.Status.URL, svc.Status.LatestReadyRevisionName,
				age(svc.CreationTimestamp.Time), string(ready.Status), ready.Reason})
		}
		if !everywhere {
			for i := range rows {
				rows[i] = rows[i][1:]
			}
		}
		return printTable(c.stdout, rows)
	})
}

// addFunctions puts each function in the place of its Service, which knows nothing of a failed build, and may not exist.
func (c *client) addFunctions(ctx context.Context, namespace string, list *servingv1.ServiceList) error {
	all, err := c.functions(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	list.Items = slices.DeleteFunc(list.Items, func(svc servingv1.Service) bool { return belongsToFunction(&svc) })
	for _, fn := range all.Items {
		list.Items = append(list.Items, *asService(&fn))
	}
	slices.SortStableFunc(list.Items, func(a, b servingv1.Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return nil
}

// asService returns what a function has in common with a Service, for display.
func asService(fn *functions.Function) *servingv1.Service {
	svc := &servingv1.Service{ObjectMeta: fn.ObjectMeta}
	svc.Status.Status, svc.Status.ConfigurationStatusFields = fn.Status.Status, fn.Status.ConfigurationStatusFields
	svc.Status.URL, svc.Status.Address = fn.Status.URL, fn.Status.Address
	return svc
}

// readiness returns the Ready condition, or Unknown while the status is about an older spec.
func readiness(status *servingv1.Status, generation int64) servingv1.Condition {
	if status.ObservedGeneration != generation {
		return servingv1.Condition{Type: servingv1.ConditionReady, Status: corev1.ConditionUnknown, Reason: "Pending"}
	}
	return status.Condition(servingv1.ConditionReady)
}
