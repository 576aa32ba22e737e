// Package probe runs a container's startup, readiness and liveness probes. The sidecar uses it, so
// it imports neither Kubernetes nor gRPC.
package probe

import (
	"context"
	"net"
	"net/http"
)

// A Probe is Kubernetes's, with its port as a number. With no Exec, HTTP or GRPC it opens a connection.
type Probe struct {
	Exec []string `json:",omitempty"`
	HTTP *HTTP    `json:",omitempty"`
	// GRPC names the service whose health is asked for.
	GRPC *string `json:",omitempty"`
	// Port is 0 for that of the target.
	Port uint16 `json:",omitempty"`

	InitialDelaySeconds, PeriodSeconds, TimeoutSeconds int32 `json:",omitempty"`
	SuccessThreshold, FailureThreshold                 int32 `json:",omitempty"`
}

// HTTP is a GET that must be answered with a status from 200 to 399.
type HTTP struct {
	Path   string
	TLS    bool        `json:",omitempty"`
	Header http.Header `json:",omitempty"`
}

// Probes are those of one container. Each may be nil.
type Probes struct {
	Startup, Readiness, Liveness *Probe `json:",omitempty"`
}

// A Target is one run of a container. A probe reaches nothing else, whatever host it names.
type Target struct {
	Probes
	// Port gets the requests. It is 0 for a container that gets none.
	Port uint16
	Dial func(ctx context.Context, port uint16) (net.Conn, error)
	Exec func(ctx context.Context, args []string) error
	// AwaitPort, if not nil, is a quicker way than Dial to see Port open. It may give up.
	AwaitPort func(ctx context.Context) (open bool)
	// IfAwake, if not nil, makes a check of a program that has been ready, unless that is frozen. It
	// then returns when the program has been thawed.
	IfAwake func(ctx context.Context, check func())
}
