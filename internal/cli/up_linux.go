package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/platform"
)

func up(cmd *cobra.Command, f upFlags) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	// No signal may end the process before it has cleaned up, not even that of a closed terminal or pipe.
	stopping, unwatch := signal.NotifyContext(cmd.Context(), stopSignals()...)
	defer unwatch()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	platform.SetLogging(cmd.ErrOrStderr())
	p, err := platform.Start(stopping, options)
	if err != nil {
		if stopping.Err() != nil {
			return nil
		}
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Rouse is ready: gateway http://%s, API https://%s, admin http://%s, kubeconfig %s\n", p.HTTP, p.API, p.Admin, p.Kubeconfig)
	err = p.Wait(stopping)

	hurry, unwatchHurry := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer unwatchHurry()
	fmt.Fprintln(cmd.ErrOrStderr(), "Stopping. Requests may finish; press Ctrl-C again not to wait for them.")
	return errors.Join(err, p.Stop(hurry))
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (f upFlags) options() (platform.Options, error) {
	options := platform.Options{Data: f.data, HTTP: f.http, API: f.api, Admin: f.admin, Domain: f.domain, Version: Version}
	var err error
	if options.Subnet, err = netip.ParsePrefix(f.subnet); err != nil {
		return options, fmt.Errorf("--subnet is %q, but must be a range such as 10.231.0.0/16", f.subnet)
	}
	for _, port := range f.hostPorts {
		if port < 1 || port > math.MaxUint16 || port == 53 {
			return options, fmt.Errorf("--host-port is %d, but must be from 1 to 65535, and not 53, where Rouse answers DNS", port)
		}
		if !slices.Contains(options.HostPorts, uint16(port)) {
			options.HostPorts = append(options.HostPorts, uint16(port))
		}
	}
	return options, nil
}
