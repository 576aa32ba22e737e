// Rouse-gateway is one of the gateways on Kubernetes. `rouse install` runs it.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/footprint"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/replica"
	"rouse.dev/rouse/internal/socket"
)

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		slog.Error("the gateway has failed", "error", err)
		os.Exit(1)
	}
}

func identity() (*tls.Config, error) {
	secret, err := os.ReadFile("/etc/rouse/link")
	if err != nil {
		return nil, err
	}
	return link.TLS(secret)
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer footprint.Headroom()()
	options := replica.Options{
		Address:     os.Getenv("POD_IP"),
		Controller:  net.JoinHostPort("rouse-controller", strconv.Itoa(link.LinkPort)),
		Identity:    identity,
		RequestLog:  os.Stdout,
		Propagation: 5 * time.Second,
	}
	if options.Address == "" {
		return errors.New("POD_IP is not set: this program runs in the Pod that `rouse install` makes")
	}
	for port, listener := range map[int]*net.Listener{
		link.HTTPPort: &options.HTTP, link.HTTPSPort: &options.HTTPS, link.LocalPort: &options.Local,
		link.LinkPort: &options.Peers, link.DeliveryPort: &options.Deliveries, link.AdminPort: &options.Admin,
	} {
		if *listener, err = net.Listen("tcp", ":"+strconv.Itoa(port)); err != nil {
			return err
		}
		*listener = socket.Listener(*listener)
	}
	return replica.Run(ctx, options)
}
