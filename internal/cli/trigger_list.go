package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// listFormat registers --output, and also --out, which is how Kubeless's other lists spell the flag.
func listFormat(cmd *cobra.Command) *outputFormat {
	var format outputFormat
	format.register(cmd)
	cmd.Flags().Var(&format, "out", "")
	_ = cmd.Flags().MarkHidden("out")
	return &format
}

func (k *triggerKind) newList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the " + k.Kind + "s of a namespace",
		Example: k.exampleOf("list"),
		Args:    needArgs(0, 0),
	}
	format := listFormat(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		list, err := c.triggerAPI(k, c.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		} else if *format != "" {
			return format.printList(c.stdout, list, k.GroupVersion().WithKind(k.Kind+"List"))
		}
		views, err := viewsOf(list)
		if err != nil {
			return err
		}
		headings := stateColumns
		if k == httpTriggers {
			headings = []string{"READY", "URL", "MESSAGE"}
		}
		rows := [][]string{slices.Concat([]string{"NAME", "NAMESPACE"}, k.columns, headings)}
		for _, t := range views {
			state := t.stateCells()
			if k == httpTriggers {
				state[1] = t.Status.URL // it keeps no events, and so has no lag
			}
			rows = append(rows, slices.Concat([]string{t.Name, t.Namespace}, k.cells(&t.Spec), state))
		}
		return printTable(c.stdout, rows)
	})
}

func newTriggerList() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the triggers of every kind, with Knative's Triggers and PingSources",
		Example: "  rouse trigger list -A",
		Args:    needArgs(0, 0),
	}
	format := listFormat(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list those of every namespace")
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		namespace, where := c.scope(everywhere)
		list, err := c.allTriggers(ctx, namespace)
		switch {
		case err != nil:
			return err
		case *format != "":
			return format.printList(c.stdout, list, schema.GroupVersionKind{Version: "v1", Kind: "List"})
		case len(list.Items) == 0:
			c.say("There are no triggers in %s.", where)
			return nil
		}
		views, err := viewsOf(list)
		if err != nil {
			return err
		}
		rows := triggerRows(views)
		if everywhere {
			rows[0] = slices.Insert(rows[0], 0, "NAMESPACE")
			for i, t := range views {
				rows[i+1] = slices.Insert(rows[i+1], 0, t.Namespace)
			}
		}
		return printTable(c.stdout, rows)
	})
}

// allTriggers passes over a kind that the server lacks, and warns of one that the user may not see.
func (c *client) allTriggers(ctx context.Context, namespace string) (*unstructured.UnstructuredList, error) {
	all := &unstructured.UnstructuredList{}
	var hidden []string
	for _, k := range triggerKinds {
		switch list, err := c.triggerAPI(k, namespace).List(ctx, metav1.ListOptions{}); {
		case err == nil:
			all.Items = append(all.Items, list.Items...)
		case apierrors.IsForbidden(err):
			hidden = append(hidden, k.resource())
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	if len(hidden) > 0 {
		c.warn("you may not list " + strings.Join(hidden, ", ") + ", so they are left out")
	}
	return all, nil
}
