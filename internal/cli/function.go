package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func newFunction() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "function",
		Short: "Manage functions with Kubeless's commands",
		Example: `  rouse function deploy hello --runtime python --handler hello.handler --from-file hello.py
  rouse function call hello --data '{"name": "world"}'`,
	}, newFunctionDeploy(), newFunctionUpdate(), newFunctionCall(), newFunctionList(), newFunctionDescribe(),
		newFunctionLogs(), newFunctionTop(), newFunctionDelete())
}

func newFunctionLogs() *cobra.Command {
	f := logsFlags{tail: -1}
	cmd := &cobra.Command{
		Use:     "logs NAME",
		Short:   "Print what a function's instances have written",
		Example: "  rouse function logs hello -f",
		Args:    needArgs(1, 1),
	}
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "go on printing new lines")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if _, err := c.function(ctx, args[0]); err != nil {
			return err
		}
		return c.printLogs(ctx, args[0], f)
	})
}

func newFunctionDelete() *cobra.Command {
	return withClient(&cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a function",
		Example: "  rouse function delete hello",
		Args:    needArgs(1, 1),
	}, func(ctx context.Context, c *client, args []string) error {
		if _, err := c.function(ctx, args[0]); err != nil {
			return err
		}
		doomed := c.named(functionKind, "functions", args[0])
		c.announce("Deleting function "+args[0], c.namespace)
		if err := deleteObject(ctx, doomed[0]); err != nil {
			return err
		}
		return awaitGone(ctx, usualWait, doomed)
	})
}
