package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// usualWait is for Kubeless's commands, which have no flags for it.
var usualWait = waitFlags{enabled: true, timeout: 10 * time.Minute}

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

func newServerConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get-server-config",
		Short:   "List the runtimes that the server has",
		Example: "  rouse get-server-config",
		Args:    needArgs(0, 0),
	}
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		table, err := c.runtimes(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, r := range table {
			names = append(names, r.Name)
		}
		out := c.stdout
		if cmd.Root().Name() == kubelessName {
			out = c.stderr // where old scripts look for it
		}
		_, err = fmt.Fprintln(out, "Supported Runtimes are:", strings.Join(names, ", "))
		return err
	})
}
