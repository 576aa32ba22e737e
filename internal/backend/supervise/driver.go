package supervise

import (
	"context"
	"io"
	"log/slog"
	"net"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

// A Driver makes the places where instances run.
type Driver interface {
	// NewSandbox does all of a start that runs nothing of the program's. It calls say with what a long
	// wait is for. Its error may be a backend.StartError, in a ContainerError.
	NewSandbox(ctx context.Context, pod workload.Pod, say func(string)) (Sandbox, error)
}

// A Sandbox is what the containers of one instance share, and outlasts their restarts. Containers
// are numbered as in workload.Containers.
type Sandbox interface {
	// Pod is the one that the sandbox was made for, with its IP.
	Pod() *workload.Pod
	// Intact reports whether a sandbox that was made ahead can still be used.
	Intact() bool
	// Begin is called once, before any program runs. What it returns goes into the instance's log.
	Begin() (notice string)
	// Program prepares the next run of a container. One goroutine at a time asks for each.
	Program(ctx context.Context, index int) (Program, error)
	// Dial connects to a port, as the spec numbers it.
	Dial(ctx context.Context, port uint16) (net.Conn, error)
	// RefreshVolumes returns a backend.StartError if a volume's source is gone.
	RefreshVolumes() error
	Close()
}

// A PortWatcher is a Sandbox that can notice a listener sooner than its Dial would.
type PortWatcher interface {
	// AwaitPort reports false if ctx ends first, or it cannot watch.
	AwaitPort(ctx context.Context, port uint16) bool
}

// A Bounded is a Sandbox that limits the disk of its containers.
type Bounded interface {
	// Overrun returns nil or a ContainerError, which continues a sentence about a container that has passed
	// a limit. It may be called while another method runs.
	Overrun() error
}

// A Freezable is a Program that can be kept from running, with its children.
type Freezable interface {
	Program
	Freeze() error
	Thaw() error
	// Ending reports whether it has ended, or will as soon as it runs.
	Ending() bool
}

// A Program is one run of a container. It must be removed, and once released, be waited for first.
type Program interface {
	Release() error
	// Output ends when the program and its children have. It must be read.
	Output() (stdout, stderr io.Reader)
	Wait() Exit
	// Terminate asks the program to end, and Kill ends it with its children. It may have ended before.
	Terminate()
	Kill()
	// Exec runs a command beside the program, and returns an error unless it exits with 0 before ctx ends.
	Exec(ctx context.Context, args []string) error
	// NotListening continues a sentence about a program whose port is closed, with the remedy.
	NotListening() string
	// TerminationMessage returns what an ended program has left as one, up to backend.MaxLastWords.
	TerminationMessage() []byte
	Usage() (backend.Usage, error)
	// Throttled returns the length of all periods in which the program has reached its CPU limit.
	Throttled() (time.Duration, error)
	// RefusedTasks returns how often it could not have another process or thread.
	RefusedTasks() int64
	Remove() error
}

// An Exit is how a program ended.
type Exit struct {
	// Code is 128 plus the signal's number for a program that a signal ended.
	Code int
	// OutOfMemory says that the kernel killed a process for its memory.
	OutOfMemory bool
	// AtMemoryLimit says that the limit was the container's own, and not that of all together.
	AtMemoryLimit bool
	// OutOfTasks says that the program has failed, and had been refused a process or a thread.
	OutOfTasks bool
}

// A ContainerError is the failure of one container, where a sandbox is made for all.
type ContainerError struct {
	Index int
	Err   error
}

func (e ContainerError) Error() string { return e.Err.Error() }
func (e ContainerError) Unwrap() error { return e.Err }

// Untidy logs a failure that an instance outlives. The server's stop or next start cleans up.
func Untidy(pod *workload.Pod, err error) {
	if err != nil {
		slog.Warn("cannot keep an instance's files in order", "namespace", pod.Revision.Namespace, "instance", pod.Name, "error", err)
	}
}
