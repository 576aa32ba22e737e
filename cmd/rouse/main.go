// Rouse runs HTTP services that sleep when idle and wake on a request. This
// program is both the server and its command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"rouse.dev/rouse/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for an orderly stop; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.RunAs(ctx, os.Args[0], os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
