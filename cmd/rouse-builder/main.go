// Rouse-builder builds a function in a Pod, and fetches its built code into another.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"rouse.dev/rouse/internal/build/builder"
	"rouse.dev/rouse/internal/store"
)

const usage = `the controller runs this program in Pods, as one of:
  rouse-builder install WORK               copies itself into the folder WORK
  rouse-builder build WORK CODE URL TOKEN  does the job at URL, with the code in the folder CODE
  rouse-builder fetch CODE URL TOKEN       unpacks the artifact at URL into CODE`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		// The kubelet has made the file, and copies it to the Pod's status.
		if file, openErr := os.OpenFile("/dev/termination-log", os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
			fmt.Fprint(file, err)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "install":
		return builder.Install(args[1])
	case len(args) == 5 && args[0] == "build":
		builder.UseInstalledRoots(args[1])
		return builder.Run(ctx, store.Link{URL: args[3], Token: args[4]}, args[1], args[2], os.Stdout)
	case len(args) == 4 && args[0] == "fetch":
		return builder.Fetch(ctx, store.Link{URL: args[2], Token: args[3]}, args[1])
	}
	return errors.New(usage)
}
