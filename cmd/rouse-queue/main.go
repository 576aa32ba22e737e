// Rouse-queue is the sidecar of every instance on Kubernetes. The controller adds it to their Pods.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"rouse.dev/rouse/internal/footprint"
	"rouse.dev/rouse/internal/sidecar"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "rouse-queue:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer footprint.Headroom()()
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), runtime.NumCPU())) // the Pod's setting is only a bound
	var spec sidecar.Spec
	if err := json.Unmarshal([]byte(os.Getenv(sidecar.SpecVariable)), &spec); err != nil {
		return fmt.Errorf("cannot read %s (%w): this program runs in the Pods that Rouse's controller makes", sidecar.SpecVariable, err)
	}
	var on sidecar.Listeners
	for port, listener := range map[int]*net.Listener{sidecar.Port: &on.Plain, sidecar.TLSPort: &on.TLS, sidecar.AdminPort: &on.Admin} {
		if *listener, err = net.Listen("tcp", ":"+strconv.Itoa(port)); err != nil {
			return err
		}
	}
	return sidecar.Run(ctx, spec, os.Getenv(sidecar.AddressVariable), on)
}
