package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"
)

func newFunctionDescribe() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a function's settings",
		Example: "  rouse function describe hello",
		Args:    needArgs(1, 1),
	}
	format.registerAs(cmd, "out")
	return withClient(cmd, func(ctx context.Context, c *client, names []string) error {
		list, err := c.functionsNamed(ctx, names)
		if err != nil {
			return err
		}
		fn := &list[0]
		if format != "" {
			return format.print(c.stdout, fn)
		}
		container := containerOf(fn)
		labels, _ := json.Marshal(fn.Labels)
		env, _ := json.Marshal(container.Env)
		return printTable(c.stdout, [][]string{
			{"Name:", fn.Name}, {"Namespace:", fn.Namespace}, {"Handler:", fn.Spec.Handler}, {"Runtime:", fn.Spec.Runtime},
			{"Label:", string(labels)}, {"Envvar:", string(env)}, {"Memory:", memoryOf(container)}, {"Dependencies:", fn.Spec.Deps},
		})
	})
}
