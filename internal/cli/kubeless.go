package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// kubelessName is the name under which the program has Kubeless's commands, and no others.
const kubelessName = "kubeless"

func newKubelessRoot() *cobra.Command {
	root := &cobra.Command{Use: kubelessName, Short: "Manage the functions of a Rouse server with Kubeless's commands", Example: "  kubeless function list"}
	root.AddCommand(newAutoscale(), newFunction(), newServerConfig(), newTopic(), newTrigger(), &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  kubeless version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Kubeless version:", Version)
			return err
		},
	})
	return root
}
