// Rouse-events is one server of the event storage on Kubernetes. `rouse install` runs it.
package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"rouse.dev/rouse/internal/backlog/member"
	"rouse.dev/rouse/internal/link"
)

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		slog.Error("the event storage has failed", "error", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := member.Options{Name: os.Getenv("POD_NAME"), Data: "/var/lib/rouse", KeyFile: "/etc/rouse/events", ClientPort: 4222, RoutePort: 6222}
	servers, err := strconv.Atoi(os.Getenv("ROUSE_EVENT_REPLICAS"))
	if err != nil || options.Name == "" {
		return errors.New("POD_NAME and ROUSE_EVENT_REPLICAS are not set: this program runs in the Pod that `rouse install` makes")
	}
	for i := range servers {
		options.Members = append(options.Members, "rouse-events-"+strconv.Itoa(i)+".rouse-events-peers")
	}
	if options.Admin, err = net.Listen("tcp", ":"+strconv.Itoa(link.AdminPort)); err != nil {
		return err
	}
	return member.Run(ctx, options)
}
