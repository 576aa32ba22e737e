// Rouse-store keeps the sources, built code and build output of a cluster's functions: in a
// folder, or in the bucket that ROUSE_S3 names.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/store"
	"rouse.dev/rouse/internal/store/bucket"
)

const (
	// grace is within the 30 seconds that a Pod has to stop.
	grace = 25 * time.Second
	// maxTransfer bounds one request.
	maxTransfer = 15 * time.Minute
)

func main() {
	address := flag.String("listen", ":8080", "the `address` to serve at")
	dir := flag.String("data", "/var/lib/rouse", "the `folder` of the blobs, or for scratch space if ROUSE_S3 is set")
	keyFile := flag.String("key", "/etc/rouse/store", "the `file` with the key that signs tokens")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if err := run(ctx, *address, *dir, *keyFile); err != nil {
		fmt.Fprintln(os.Stderr, "rouse-store:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, address, dir, keyFile string) error {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return fmt.Errorf("%w: mount the key that the controller has", err)
	} else if len(key) < store.MinKey {
		return fmt.Errorf("the key in %s is too short: give it at least %d random bytes", keyFile, store.MinKey)
	}
	var shelf store.Shelf
	place := os.Getenv("ROUSE_S3")
	if place != "" {
		shelf, err = bucket.Open(ctx, place, dir)
	} else {
		place = dir
		shelf, err = store.OpenDisk(dir)
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	slog.Info("ready", "address", listener.Addr(), "blobs", place)
	server := &http.Server{
		Handler: store.Handler(shelf, key), MaxHeaderBytes: 8 << 10,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ReadTimeout: maxTransfer, WriteTimeout: maxTransfer,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = server.Shutdown(stopping) // those who are cut off try again
	return nil
}
