package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/function"
)

func newFunctionList() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "list [NAME...]",
		Aliases: []string{"ls"},
		Short:   "List functions",
		Example: "  rouse function list -o wide",
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `format`: json, yaml or wide")
	return withClient(cmd, func(ctx context.Context, c *client, names []string) error {
		var format outputFormat
		if out != "" && out != "wide" && format.Set(out) != nil {
			return fmt.Errorf("--out is %q; the formats are json, yaml and wide", out)
		}
		list, err := c.functionsNamed(ctx, names)
		if err != nil {
			return err
		} else if format != "" {
			return format.print(c.stdout, list)
		}
		revisions, err := c.revisionAPI(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: functions.FunctionLabel})
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "NAMESPACE", "HANDLER", "RUNTIME", "DEPENDENCIES", "STATUS", "MEMORY", "ENV", "LABEL"}}
		for _, fn := range list {
			var env, labels []string
			container := containerOf(&fn)
			for _, v := range container.Env {
				env = append(env, v.Name+" = "+v.Value)
			}
			for _, key := range slices.Sorted(maps.Keys(fn.Labels)) {
				labels = append(labels, key+" : "+fn.Labels[key])
			}
			rows = append(rows, []string{fn.Name, fn.Namespace, fn.Spec.Handler, fn.Spec.Runtime, dependenciesCell(fn.Spec.Deps),
				statusCell(&fn, revisions.Items), memoryOf(container), strings.Join(env, ", "), strings.Join(labels, ", ")})
		}
		if out != "wide" {
			for i := range rows {
				rows[i] = rows[i][:6]
			}
		}
		return printTable(c.stdout, rows)
	})
}

func containerOf(fn *functions.Function) corev1.Container {
	if deployment, _ := function.Deployment(&fn.Spec); len(deployment.Spec.Template.Spec.Containers) > 0 {
		return deployment.Spec.Template.Spec.Containers[0]
	}
	return corev1.Container{}
}

func memoryOf(container corev1.Container) string {
	for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
		if !list.Memory().IsZero() {
			return list.Memory().String()
		}
	}
	return ""
}

// dependenciesCell is short enough for one line, so that a function's status stays beside its name.
func dependenciesCell(deps string) string {
	var manifest struct{ Dependencies map[string]string }
	if json.Unmarshal([]byte(deps), &manifest) == nil && manifest.Dependencies != nil {
		deps = ""
		for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
			deps += name + ": " + manifest.Dependencies[name] + " "
		}
	}
	cell := []rune(strings.Join(strings.Fields(deps), " "))
	if len(cell) > 50 {
		return string(cell[:47]) + "..."
	}
	return string(cell)
}

// statusCell is about the function's last change. One that sleeps counts as having an instance, since scripts wait for "1/1 READY".
func statusCell(fn *functions.Function, revisions []servingv1.Revision) string {
	switch {
	case fn.IsFailed() && !buildFailed(fn) && fn.Status.LatestCreatedRevisionName == "":
		return "MISSING: Check controller logs"
	case !fn.IsReady():
		return "0/1 NOT READY"
	}
	ready, wanted := int32(1), int32(1)
	for _, r := range revisions {
		if r.Name == fn.Status.LatestReadyRevisionName {
			ready, wanted = max(ready, ptr.Deref(r.Status.ActualReplicas, 0)), ptr.Deref(r.Status.DesiredReplicas, 0)
		}
	}
	return fmt.Sprintf("%d/%d READY", ready, max(ready, wanted))
}
