package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/function"
)

func newAutoscale() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:     "autoscale",
		Short:   "Scale functions by CPU or by calls a second, with Kubeless's commands",
		Example: "  rouse autoscale create hello --min 1 --max 5 --metric qps --value 2k",
	}, newAutoscaleCreate(), newAutoscaleList(), newAutoscaleDelete())
}

// scalingOf returns nil if the function has no autoscaler that counts.
func scalingOf(fn *functions.Function) *function.Scaling {
	if fn.Spec.HorizontalPodAutoscaler == nil {
		return nil
	}
	scaling, _ := function.Autoscaler(fn.Spec.HorizontalPodAutoscaler.Raw) // admission has read it
	return scaling
}

func newAutoscaleCreate() *cobra.Command {
	var least, most int32
	var metric, value string
	cmd := &cobra.Command{
		Use:     "create FUNCTION",
		Short:   "Set how a function scales",
		Example: "  rouse autoscale create hello --max 5 --metric cpu --value 70",
		Args:    needArgs(1, 1),
	}
	flags := cmd.Flags()
	flags.Int32Var(&least, "min", 1, "the fewest `instances`")
	flags.Int32Var(&most, "max", 1, "the most `instances`")
	flags.StringVar(&metric, "metric", function.MetricCPU, "what to measure, `cpu|qps`")
	flags.StringVar(&value, "value", "", "the `target` for each instance: percent of its CPU request, or of one core; or calls a second, such as 2k")
	_ = cmd.MarkFlagRequired("value")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name := args[0]
		if least < 1 || most < least {
			return fmt.Errorf("--min is %d and --max is %d; --min must be at least 1, and --max at least --min", least, most)
		}
		target, err := metricTarget(name, metric, value)
		if err != nil {
			return err
		}
		c.announce("Setting the autoscaler of function "+name, c.namespace)
		return c.changeFunction(ctx, name, func(fn *functions.Function) error {
			raw, err := json.Marshal(fields{
				"apiVersion": "autoscaling/v2beta1", "kind": autoscalerKind.Kind,
				"metadata": fields{"name": name, "namespace": fn.Namespace, "labels": kubelessLabels(name)},
				"spec": fields{
					"scaleTargetRef": fields{"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
					"minReplicas":    least, "maxReplicas": most, "metrics": []fields{target},
				},
			})
			fn.Spec.HorizontalPodAutoscaler = &runtime.RawExtension{Raw: raw}
			return err
		})
	})
}

func metricTarget(name, metric, value string) (fields, error) {
	switch metric {
	case function.MetricCPU:
		percent, err := strconv.ParseInt(strings.TrimSuffix(value, "%"), 10, 32)
		if err != nil || percent <= 0 {
			return nil, fmt.Errorf("--value is %q; for cpu, give a whole percentage such as 70", value)
		}
		return fields{"type": "Resource", "resource": fields{"name": "cpu", "targetAverageUtilization": percent}}, nil
	case function.MetricQPS:
		rate, err := resource.ParseQuantity(value)
		if err != nil || rate.Sign() <= 0 {
			return nil, fmt.Errorf("--value is %q; for qps, give calls a second such as 100 or 2k", value)
		}
		return fields{"type": "Object", "object": fields{
			"metricName": "function_calls", "target": fields{"kind": "Service", "name": name}, "targetValue": rate.String(),
		}}, nil
	}
	return nil, fmt.Errorf("--metric is %q; give cpu or qps", metric)
}

func newAutoscaleList() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the autoscalers of functions",
		Example: "  rouse autoscale list",
		Args:    needArgs(0, 0),
	}
	format.registerAs(cmd, "out")
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		list, err := c.functionsNamed(ctx, nil)
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "NAMESPACE", "TARGET", "MIN", "MAX", "METRIC", "VALUE"}}
		for _, fn := range list {
			s := scalingOf(&fn)
			if s == nil {
				continue
			}
			if format == "yaml" && len(rows) > 1 {
				fmt.Fprintln(c.stdout, "---")
			}
			if format != "" {
				if err := format.print(c.stdout, fn.Spec.HorizontalPodAutoscaler); err != nil {
					return err
				}
			}
			var names, values []string
			for _, m := range s.Metrics {
				if m.Name == function.MetricQPS {
					m.Name = "function_calls"
				}
				names, values = append(names, m.Name), append(values, m.Value)
			}
			rows = append(rows, []string{s.Name, fn.Namespace, s.Target, fmt.Sprint(s.Min), fmt.Sprint(s.Max), strings.Join(names, ","), strings.Join(values, ",")})
		}
		if format != "" {
			return nil
		}
		return printTable(c.stdout, rows)
	})
}

func newAutoscaleDelete() *cobra.Command {
	return withClient(&cobra.Command{
		Use:     "delete FUNCTION",
		Short:   "Let a function scale by its requests again, and sleep",
		Example: "  rouse autoscale delete hello",
		Args:    needArgs(1, 1),
	}, func(ctx context.Context, c *client, args []string) error {
		c.announce("Removing the autoscaler of function "+args[0], c.namespace)
		return c.changeFunction(ctx, args[0], func(fn *functions.Function) error {
			if scalingOf(fn) == nil {
				return fmt.Errorf("function %s has no autoscaler; %s shows those that exist", fn.Name, c.suggest(c.namespace, "autoscale", "list"))
			}
			fn.Spec.HorizontalPodAutoscaler = nil
			return nil
		})
	})
}

func (c *client) changeFunction(ctx context.Context, name string, edit func(*functions.Function) error) error {
	return retryRaces(func() error {
		fn, err := c.function(ctx, name)
		if err == nil {
			err = edit(fn)
		}
		if err == nil {
			_, err = c.functions(c.namespace).Update(ctx, fn, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		if err != nil {
			return err
		}
		if buildFailed(fn) {
			c.warn("this has no effect until the function builds; " + c.suggest(c.namespace, "describe", name) + " says why it does not")
		}
		c.noteIfFunctionPinned(ctx, name)
		return nil
	})
}
