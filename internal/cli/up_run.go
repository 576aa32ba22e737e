package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/platform"
	"rouse.dev/rouse/internal/platform/logging"
)

func up(cmd *cobra.Command, f upFlags) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	var notice string
	if options.Isolation, notice, err = f.chooseIsolation(cmd); err != nil {
		return err
	}
	// No signal may end the process before it has cleaned up, not even that of a closed terminal or pipe.
	stopping, unwatch := signal.NotifyContext(cmd.Context(), stopSignals()...)
	defer unwatch()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	announceReady := takeNotifySocket()
	logging.To(cmd.ErrOrStderr())
	p, err := platform.Start(stopping, options)
	if err != nil {
		if stopping.Err() != nil {
			return nil
		}
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), notice)
	var secure string
	if p.HTTPS != "" {
		secure = ", HTTPS https://" + p.HTTPS
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Rouse is ready: gateway http://%s%s, API https://%s, dashboard and metrics http://%s, kubeconfig %s\n", p.HTTP, secure, p.API, p.Admin, p.Kubeconfig)
	announceReady()
	err = p.Wait(stopping)

	hurry, unwatchHurry := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer unwatchHurry()
	fmt.Fprintln(cmd.ErrOrStderr(), "Stopping. Requests may finish; press Ctrl-C again not to wait for them.")
	return errors.Join(err, p.Stop(hurry))
}

// takeNotifySocket returns what tells systemd that the start is complete. The API server's library would
// do so too early, and runc would hand the socket to containers.
func takeNotifySocket() (announce func()) {
	const variable = "NOTIFY_SOCKET"
	address := os.Getenv(variable)
	_ = os.Unsetenv(variable)
	return func() {
		if socket, err := net.Dial("unixgram", address); err == nil {
			_, _ = io.WriteString(socket, "READY=1")
			_ = socket.Close()
		}
	}
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}
