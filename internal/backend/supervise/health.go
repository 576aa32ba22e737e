package supervise

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// health sums up the states of an instance's containers, and reports each change.
type health struct {
	report func(backend.State)

	mu       sync.Mutex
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

func (h *health) publish() {
	state := h.worst()
	h.wasReady = h.wasReady || state.Phase == backend.Ready
	if h.missed > 0 && !h.wasReady && state.Phase != backend.Failed {
		cause := cmp.Or(state.Message, "Read its logs, or raise the annotation serving.knative.dev/progress-deadline.")
		state = backend.State{Phase: backend.Failed, Reason: "ProgressDeadlineExceeded", Message: fmt.Sprintf("Not ready after %v. %s", h.missed, cause)}
	}
	if state != h.last {
		h.last = state
		h.report(state)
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
