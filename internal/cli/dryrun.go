package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// dryRunMode is the value of --dry-run, in kubectl's words. Empty means a real apply.
type dryRunMode string

const (
	dryRunServer = "server"
	dryRunClient = "client"
)

func (m *dryRunMode) register(cmd *cobra.Command) {
	cmd.Flags().VarPF(m, "dry-run", "", "print the objects, have the server check them, and change nothing; client needs no server").NoOptDefVal = dryRunServer
}

func (m *dryRunMode) String() string { return string(*m) }
func (m *dryRunMode) Type() string   { return "server|client" }

func (m *dryRunMode) Set(value string) error {
	if value != dryRunServer && value != dryRunClient {
		return errors.New("give no value, or server or client")
	}
	*m = dryRunMode(value)
	return nil
}

func printManifests(w io.Writer, manifests []manifest) error {
	for i, m := range manifests {
		if i > 0 {
			fmt.Fprintln(w, "---")
		}
		if err := outputFormat("yaml").print(w, m.Object); err != nil {
			return err
		}
	}
	return nil
}

// check says what an apply would do.
func (c *client) check(ctx context.Context, manifests []manifest) error {
	c.announce("Checking "+counted(len(manifests), "object"), namespacesOf(manifests)...)
	outcomes, err := rehearse(ctx, manifests)
	for i, outcome := range outcomes {
		c.say("%s would be %s", manifests[i], outcome)
	}
	return err
}

func printObjects(w io.Writer, objects []*unstructured.Unstructured) error {
	manifests := make([]manifest, len(objects))
	for i, obj := range objects {
		manifests[i].Unstructured = obj
	}
	return printManifests(w, manifests)
}

// previewFlags are Kubeless's spelling of a dry run, which only prints.
type previewFlags struct {
	dryRun bool
	format outputFormat
}

func (f *previewFlags) register(cmd *cobra.Command, kind string) {
	f.format = "yaml"
	cmd.Flags().BoolVar(&f.dryRun, "dryrun", false, "print the "+kind+", and change nothing")
	cmd.Flags().VarP(&f.format, "output", "o", "the format of --dryrun")
}
