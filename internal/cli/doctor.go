package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rouse.dev/rouse/internal/doctor"
	"rouse.dev/rouse/internal/install"
	"rouse.dev/rouse/internal/settings"
)

func newDoctor() *cobra.Command {
	var f upFlags
	var cluster bool
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check whether Rouse can run on this machine or a cluster, and say what to mend",
		Long: `Check whether Rouse can run, and name the remedy for each finding. It leaves nothing changed,
and exits with 0 unless something keeps Rouse from running.

For this machine, run it as the user and with the flags of "rouse up", all of which it takes.
With --cluster, --kubeconfig or --context it checks a Kubernetes cluster, before or after an install.`,
		Example: `  rouse doctor
  sudo rouse doctor --isolation container --http :80
  rouse doctor --cluster`,
		Args: needArgs(0, 0),
	}
	ofUp := pflag.NewFlagSet("up", pflag.ContinueOnError)
	f.register(ofUp)
	ofUp.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	cmd.Flags().AddFlagSet(ofUp)
	cmd.Flags().BoolVar(&cluster, "cluster", false, "check the kubeconfig's cluster, and not this machine")
	format.register(cmd)
	onCluster := withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		findings, err := install.Examine(ctx, c.config)
		if errors.Is(err, install.ErrNotKubernetes) {
			return fmt.Errorf("%s is the server of `rouse up`; to check that, run `rouse doctor` on its machine with no kubeconfig", c.config.Host)
		} else if err != nil {
			return err
		}
		return report(cmd, findings, format)
	}).RunE
	_ = cmd.Flags().MarkHidden("namespace")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !cluster && !cmd.Flags().Changed("kubeconfig") && !cmd.Flags().Changed("context") {
			return examineHost(cmd, f, format)
		}
		ofUp.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s is for this machine, and means nothing for a cluster", flag.Name)
			}
		})
		if err != nil {
			return err
		}
		return onCluster(cmd, args)
	}
	return cmd
}

func examineHost(cmd *cobra.Command, f upFlags, format outputFormat) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if err := settings.CheckDomain(f.domain); err != nil {
		return fmt.Errorf("--domain: %w", err)
	}
	needs, err := f.needsContainers()
	if err != nil {
		return err
	}
	return report(cmd, doctor.Host{
		Data: f.data, Subnet: options.Subnet, Containers: f.isolation != processIsolation, NeedsContainers: needs,
		Listeners: []doctor.Listener{{Flag: "--http", Address: f.http}, {Flag: "--https", Address: f.https}, {Flag: "--api", Address: f.api}, {Flag: "--admin", Address: f.admin}},
	}.Examine(cmd.Context()), format)
}

func report(cmd *cobra.Command, findings []doctor.Finding, format outputFormat) (err error) {
	if format != "" {
		err = format.print(cmd.OutOrStdout(), findings)
	} else {
		var rows [][]string
		for _, finding := range findings {
			rows = append(rows, []string{string(finding.Result), finding.Check, finding.Message})
		}
		err = printTable(cmd.OutOrStdout(), rows)
	}
	if slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Result == doctor.Failure }) {
		return errors.New("it cannot run until each failure is mended")
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Rouse can run.")
	return err
}
