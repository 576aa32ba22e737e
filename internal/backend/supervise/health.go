package supervise

import (
	"cmp"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// health sums up the states of an instance's containers, and reports each change.
type health struct {
	changed func(backend.State) // is told after report

	mu       sync.Mutex
	report   func(backend.State)
	from     backend.Depth
	states   []backend.State // of each container; the first also speaks for the sandbox and the init containers
	last     backend.State
	wasReady bool
	missed   time.Duration // the deadline, once it has passed
}

func (h *health) set(index int, state backend.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.states[index] = state
	h.publish()
}

// overdue fails an instance that has never been ready, until it is.
func (h *health) overdue(deadline time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.missed = deadline
	h.publish()
}

// begin names the depth that the instance starts from.
func (h *health) begin(from backend.Depth) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.from = from
}

// resume has a thawed instance report to its new owner. A program that is ending will soon be reported
// as such, and must get no request until then.
func (h *health) resume(report func(backend.State), ending func() bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report = report
	if h.last.Phase == backend.Ready {
		if ending() {
			return
		}
		h.last.From = backend.Frozen
	}
	report(h.last)
}

func (h *health) publish() {
	state := h.worst()
	if state.Phase == backend.Ready {
		state.From, h.from = cmp.Or(h.last.From, h.from, backend.Cold), ""
	}
	h.wasReady = h.wasReady || state.Phase == backend.Ready
	if h.missed > 0 && !h.wasReady {
		state = state.Overdue(h.missed, "its logs")
	}
	if state != h.last {
		h.last = state
		h.report(state)
		h.changed(state)
	}
}

func (h *health) worst() backend.State {
	worst := backend.State{Phase: backend.Ready}
	for _, state := range h.states {
		if state.Phase == backend.Failed {
			return state
		}
		worst.Phase, worst.Message = min(worst.Phase, state.Phase), cmp.Or(worst.Message, state.Message)
	}
	return worst
}

func (h *health) hasBeenReady() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.wasReady
}
