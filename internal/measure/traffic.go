package measure

import (
	"strconv"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// ClientLeft stands for the status of a request whose client did not wait for one, as in nginx's logs.
const ClientLeft = 499

// exactStatuses is how many statuses a Traffic tells apart, since a program may answer with any.
const exactStatuses = 10

// A Request is one that has ended.
type Request struct {
	Status int
	// Whole is its time in the gateway. Queued is the part before its last slot, which is all if it got none.
	Whole, Queued time.Duration
	// Sent says that it got a slot.
	Sent bool
	// Depth is empty unless it waited for an instance to start, and then Wake is for how long.
	Depth backend.Depth
	Wake  time.Duration
}

// A Status is an HTTP status code, or below 10 all the others of that first digit.
type Status int

func (s Status) String() string {
	if s < 10 {
		return strconv.Itoa(int(s)) + "xx"
	}
	return strconv.Itoa(int(s))
}

// IsError reports whether the program or the platform has failed.
func (s Status) IsError() bool { return s >= 500 || s >= 5 && s < 10 }

// Timings are those of the requests with one status.
type Timings struct {
	Whole Histogram
	// Program has the time from the slot on, of those that got one.
	Program Histogram
}

// Traffic is the sum of a revision's requests. Its zero value is empty.
type Traffic struct {
	Statuses map[Status]*Timings
	Queued   Histogram
	Wakes    map[backend.Depth]*Histogram `json:",omitempty"`
}

// Observe counts one request.
func (t *Traffic) Observe(r Request) {
	timings := t.timings(Status(r.Status))
	timings.Whole.Observe(r.Whole)
	if t.Queued.Observe(r.Queued); r.Sent {
		timings.Program.Observe(r.Whole - r.Queued)
	}
	if r.Depth != "" {
		entry(&t.Wakes, r.Depth).Observe(r.Wake)
	}
}

// Add counts all that another has, and shares nothing with it.
func (t *Traffic) Add(other *Traffic) {
	for status, theirs := range other.Statuses {
		timings := t.timings(status)
		timings.Whole.Add(&theirs.Whole)
		timings.Program.Add(&theirs.Program)
	}
	t.Queued.Add(&other.Queued)
	for depth, theirs := range other.Wakes {
		entry(&t.Wakes, depth).Add(theirs)
	}
}

// Clone keeps each status as it is, which an Add to an empty Traffic need not.
func (t *Traffic) Clone() *Traffic {
	clone := &Traffic{Queued: t.Queued}
	for status, timings := range t.Statuses {
		*entry(&clone.Statuses, status) = *timings
	}
	for depth, waits := range t.Wakes {
		*entry(&clone.Wakes, depth) = *waits
	}
	return clone
}

func (t *Traffic) timings(status Status) *Timings {
	if known := t.Statuses[status]; known != nil {
		return known
	}
	if len(t.Statuses) >= exactStatuses && status >= 100 {
		status /= 100
	}
	return entry(&t.Statuses, status)
}

func entry[K comparable, V any](in *map[K]*V, key K) *V {
	if *in == nil {
		*in = map[K]*V{}
	}
	if (*in)[key] == nil {
		(*in)[key] = new(V)
	}
	return (*in)[key]
}
