package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// kubelessName is the name under which the program has Kubeless's commands, and no others.
const kubelessName = "kubeless"

func newKubelessRoot() *cobra.Command {
	root := &cobra.Command{Use: kubelessName, Short: "Manage the functions of a Rouse server with Kubeless's commands", Example: "  kubeless function list"}
	root.AddCommand(newAutoscale(), newFunction(), newServerConfig(), newTopic(), newTrigger(), newVersion(kubelessName, "Kubeless version: "+Version))
	return root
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
