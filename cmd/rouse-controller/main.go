// Rouse-controller is one of the controllers on Kubernetes. `rouse install` runs it.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/platform/cluster"
	"rouse.dev/rouse/internal/platform/logging"
)

func main() {
	logging.To(os.Stderr)
	if err := run(); err != nil {
		slog.Error("the controller has stopped", "error", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, logging.MuteLibraries)
	options := cluster.Options{Name: os.Getenv("POD_NAME"), Address: os.Getenv("POD_IP"), Data: "/var/lib/rouse", NATS: os.Getenv("ROUSE_NATS")}
	if options.Name == "" || options.Address == "" {
		return errors.New("POD_NAME and POD_IP are not set: this program runs in the Pod that `rouse install` makes")
	}
	if options.Config, err = rest.InClusterConfig(); err != nil {
		return err
	}
	return cluster.Run(ctx, options)
}
