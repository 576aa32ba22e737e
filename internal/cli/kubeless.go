package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// kubelessName is the name under which the program has Kubeless's commands, and no others.
const kubelessName = "kubeless"

func newKubelessRoot() *cobra.Command {
	root := &cobra.Command{Use: kubelessName, Short: "Manage the functions of a Rouse server with Kubeless's commands"}
	root.AddCommand(newAutoscale(), newFunction(), newServerConfig(), newTrigger(), &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Kubeless version:", Version)
			return err
		},
	})
	for _, name := range []string{"topic"} {
		root.AddCommand(&cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("the %s commands are not in Rouse yet; every function has a URL, which `rouse list` shows, and `rouse domain add` gives it a host name", name)
		}})
	}
	return root
}
