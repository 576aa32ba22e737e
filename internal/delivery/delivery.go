// Package delivery is the one engine behind every trigger. It runs sources, and takes each of their events
// to its target at least once: with bounded concurrency, retries with backoff, and dead letters.
package delivery

import (
	"context"
	"net/http"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/event"
)

// A Source reads events from somewhere. It is a plain value of settings: the engine compares two with
// reflect.DeepEqual, and replaces a running one that differs.
type Source interface {
	// Run hands events to the sink until ctx ends or the source fails, and returns when all its goroutines
	// have. It is called again after a failure, for ever, with backoff. It calls Reading once it
	// will miss nothing, and lets go of an event only when Deliver has returned nil.
	Run(ctx context.Context, sink *Sink) error
}

// A Listener is a Source that wants to know what its target has answered.
type Listener interface {
	// Heard comes before Deliver returns nil. An error for a success makes that call count as failed.
	Heard(ctx context.Context, store *backlog.Store, e *event.Event, outcome Outcome) error
}

// An Outcome is how an event's last call ended.
type Outcome struct {
	Attempts int
	// Err is nil for a success.
	Err error
	// Status is 0 if there was no answer. Body has event.MaxSize bytes at most, and Cut says that there were more.
	Status int
	Header http.Header
	Body   []byte
	Cut    bool
}

// A Target is where events go.
type Target struct {
	URL string
	// Local says that the gateway is the way there, even while it has no such host.
	Local bool
	// CACerts, in PEM, replace the system's.
	CACerts string
}

// A Policy says how hard to try.
type Policy struct {
	Concurrency int
	Retry       int
	Delay       time.Duration
	// Linear keeps the delay, which otherwise doubles.
	Linear bool
	// Timeout bounds a call, without its wait for a slot. With 0 the target's own applies.
	Timeout time.Duration
	// DeadLetterSink has no URL if there is none.
	DeadLetterSink Target
}

// MaxDelay bounds the delay between two calls, and MaxConcurrency and MaxRetry those fields.
const (
	MaxDelay                 = time.Hour
	MaxConcurrency, MaxRetry = 1000, 1000
)

// DefaultPolicy gives an event some 13 seconds, which is how long a poison one holds up those behind it.
var DefaultPolicy = Policy{Concurrency: 32, Retry: 8, Delay: 50 * time.Millisecond}

// delay is that after the given number of failed calls.
func (p Policy) delay(failed int) time.Duration {
	delay := p.Delay
	for ; !p.Linear && failed > 1 && delay < MaxDelay; failed-- {
		delay *= 2
	}
	return min(delay, MaxDelay)
}

// A Feed joins a source to one target.
type Feed struct {
	// Name tells an owner's feeds apart.
	Name   string
	Source Source
	Target Target
	Policy Policy
	// NamespaceUID says whose its dead letters are. The controller sets it.
	NamespaceUID string
}

// An Owner is the object that some feeds belong to.
type Owner struct {
	// Kind is in lower case.
	Kind, Namespace, Name string
}

// String is how dead letters, and lists of callers after its namespace, name it.
func (o Owner) String() string { return o.Kind + "/" + o.Name }

// A Status sums up an owner's feeds.
type Status struct {
	// Reading says that every source is. Failure, if not nil, is why one is not.
	Reading bool
	Failure error
	Lag     int64
	// LastError is that of a source or a call.
	LastError     string
	LastErrorTime time.Time
}
