package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// callCount is a row of top, with Kubeless's keys.
type callCount struct {
	Function  string  `json:"function"`
	Namespace string  `json:"namespace"`
	Method    string  `json:"method,omitempty"`
	Calls     int64   `json:"total_calls"`
	Failures  int64   `json:"total_failures"`
	Seconds   float64 `json:"total_duration_seconds"`
	Average   float64 `json:"avg_duration_seconds"`
	Message   string  `json:"message,omitempty"`
}

func newFunctionTop() *cobra.Command {
	var name string
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "top",
		Aliases: []string{"stats"},
		Short:   "Count the calls of functions, over all their instances",
		Example: "  rouse function top -f hello",
		Args:    needArgs(0, 0),
	}
	cmd.Flags().StringVarP(&name, "function", "f", "", "keep to the function of this `name`")
	format.registerAs(cmd, "out")
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		list, err := c.functionsNamed(ctx, strings.Fields(name))
		if err != nil {
			return err
		}
		counts := []callCount{}
		for _, fn := range list {
			var calls []functions.Calls
			if err := getJSON(ctx, c.functionRoute(fn.Namespace, fn.Name, "calls"), &calls); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			if len(calls) == 0 {
				counts = append(counts, callCount{Function: fn.Name, Namespace: fn.Namespace, Message: "No calls yet"})
			}
			for _, n := range calls {
				counts = append(counts, callCount{Function: fn.Name, Namespace: fn.Namespace, Method: n.Method,
					Calls: n.Total, Failures: n.Failures, Seconds: n.Seconds, Average: n.Seconds / float64(max(n.Total, 1))})
			}
		}
		if format != "" {
			return format.print(c.stdout, counts)
		}
		rows := [][]string{{"NAME", "NAMESPACE", "METHOD", "TOTAL_CALLS", "TOTAL_FAILURES", "TOTAL_DURATION_SECONDS", "AVG_DURATION_SECONDS", "MESSAGE"}}
		for _, n := range counts {
			rows = append(rows, []string{n.Function, n.Namespace, n.Method, fmt.Sprint(n.Calls), fmt.Sprint(n.Failures),
				fmt.Sprintf("%.6f", n.Seconds), fmt.Sprintf("%.6f", n.Average), n.Message})
		}
		return printTable(c.stdout, rows)
	})
}
