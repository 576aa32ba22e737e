package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newList() *cobra.Command {
	var everywhere bool
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List services",
		Example: `  rouse list
  rouse list -A -o json`,
		Args: needArgs(0, 0),
	}
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the services of every namespace")
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		namespace, where := c.namespace, "namespace "+c.namespace
		if everywhere {
			namespace, where = metav1.NamespaceAll, "any namespace"
		}
		list, err := c.services(namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("the server at %s does not serve %s; choose one that runs Rouse with --kubeconfig or --context", c.config.Host, servingv1.GroupVersion)
		case err != nil:
			return err
		case format != "":
			return format.printList(c.stdout, list, servingv1.GroupVersion.WithKind("ServiceList"))
		case len(list.Items) == 0:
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

// readiness returns the Ready condition, or Unknown while the status is about an older spec.
func readiness(status *servingv1.Status, generation int64) servingv1.Condition {
	if status.ObservedGeneration != generation {
		return servingv1.Condition{Type: servingv1.ConditionReady, Status: corev1.ConditionUnknown, Reason: "Pending"}
	}
	return status.Condition(servingv1.ConditionReady)
}
