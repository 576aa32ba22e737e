// Package backend is the contract between a revision's pool and whatever runs its instances.
package backend

import (
	"context"
	"net"
	"time"
)

// A Launcher starts the instances of one revision. Its methods are called on the request path,
// under the pool's lock, so they return at once and never call back.
type Launcher interface {
	// Start begins an instance in the phase Creating. The instance restarts itself until it is
	// stopped, and calls report, one call at a time, whenever its state changes. With doubt, its being
	// ready will take traffic from instances that work, so its sidecars must first show that they stay up.
	Start(doubt bool, report func(State)) Instance
	// KeepWarm says whether the revision is at zero and may be woken, so that the backend can do
	// the slow part of the next start ahead of it.
	KeepWarm(on bool)
}

// A Freezer is a Launcher that can keep a revision's last instance through its sleep.
type Freezer interface {
	// Freeze takes back an instance that is ready and has no request, just before KeepWarm(true). The
	// next Start may return it. If it reports false, the instance is still the caller's to stop.
	Freeze(Instance) bool
	// Discard ends the frozen instance, if there is one, so that the next start is a new one.
	Discard()
	// Holds reports whether anything is left of an instance that it has taken back.
	Holds() bool
}

// A Depth is how much of an instance there was before its start.
type Depth string

// The depths of sleep. A State that names none is Cold.
const (
	Frozen   Depth = "frozen"
	Prepared Depth = "prepared"
	Cold     Depth = "cold"
)

// A Sleeper is a Launcher that keeps something of a revision at zero.
type Sleeper interface {
	// Depth says what the next start will find.
	Depth() Depth
}

// An Adopter is a Launcher whose instances outlive the process.
type Adopter interface {
	// Left counts those that an earlier process has left. The next calls of Start return them.
	Left() int
}

// Adopted is an Instance that may have a state from its start, of which it makes no report.
type Adopted interface {
	Found() State
}

// An Endpoint is where a gateway in another process reaches an instance.
type Endpoint struct {
	Name, Address string
	// Key is what the instance's sidecar asks of a gateway. It is empty if there is no sidecar.
	Key string
}

// An Instance is one running copy of a revision.
type Instance interface {
	// Dial connects to the program's port.
	Dial(ctx context.Context) (net.Conn, error)
	// Stop asks the program to end, kills it when ctx ends, and returns when nothing is left.
	Stop(ctx context.Context)
}

// Phase is where an instance stands. Every phase counts as capacity; only Ready takes requests.
type Phase int

const (
	// Creating lasts until the program is first run.
	Creating Phase = iota
	// Waiting means that the program is starting, restarting or failing its readiness probe.
	// Requests are held for it.
	Waiting
	// Ready means that the program takes requests.
	Ready
	// Failed means that the program cannot run and waits for its next try. Requests are not held
	// for it.
	Failed
)

// State is an instance's phase and, where there is something to say, why.
type State struct {
	Phase Phase
	// Reason is a condition's reason, such as ExitCode1.
	Reason string
	// Message tells the user the cause and the remedy.
	Message string
	// From is the depth that a Ready instance has come from.
	From Depth
	// NoRoom says that a Creating instance waits for the cluster to have room for it.
	NoRoom bool
	// Endpoint is zero on one machine, and until the instance has an address.
	Endpoint Endpoint
}

// Usage is what an instance's containers use together.
type Usage struct {
	// CPU is the time spent so far. It falls when a container restarts.
	CPU time.Duration
	// Memory is the working set, in bytes.
	Memory int64
}

// Measured is an Instance that can tell its usage. The call may read files, so it is made away from
// the request path.
type Measured interface {
	// Usage reports false while a container is not running.
	Usage() (Usage, bool)
}
