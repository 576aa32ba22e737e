// Package pool holds a revision's queue, the slots of its instances, and their drain.
//
// A request takes an instance only when that instance has a free slot, so none waits behind a
// busy instance while another is idle.
package pool

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// Config is what a pool needs to know of its revision.
type Config struct {
	// Limit is the most requests that one instance gets at a time; 0 is no limit.
	Limit int
	// H2C says that the program speaks HTTP/2 without TLS.
	H2C bool
	// Timeout bounds a request from its arrival, and a drain. The other two are off at 0.
	Timeout, ResponseStartTimeout, IdleTimeout time.Duration
	// CallTimeout, if not 0, takes Timeout's place once a request has its slot, and counts from then.
	CallTimeout time.Duration
	// Function names the function whose calls these are, and is empty for a revision of none.
	Function string
	// Configuration names what the revision is of. Service is the same, or empty if no Service has that.
	Configuration, Service string `json:",omitempty"`

	// Memory is what each instance takes of the machine's budget, in bytes.
	Memory int64
	// Freeze has the last instance offered to the launcher at zero, if that is a Freezer.
	Freeze bool `json:"-"`

	Scale scale.Settings
	// Reachable is false once no route names the revision. It then keeps no instance, except for
	// the requests that were already on their way to it.
	Reachable bool
	// Proven says that the revision has been ready before, so its initial scale no longer applies.
	Proven bool
}

// Status is what a pool has to say of its revision.
type Status struct {
	// Of the desired instances, Started have had room, and Ready take requests.
	Desired, Started, Ready int
	// Proven says that the revision has reached its initial scale.
	Proven bool
	// Failure is the last failure of an instance while none was ready, until one is ready again.
	// Before the revision is proven, any failure counts.
	Failure *backend.State
	// Supplied says that a failure has ended early: before the revision was proven, an instance got the
	// Secret or ConfigMap that it lacked.
	Supplied bool
	// Waiting says what a starting instance waits for, if it has said so.
	Waiting string
	// NoRoom says that fewer instances run than are desired, and that none can make way for them.
	NoRoom bool
	// Unplaced is the state of an instance for which the cluster has no room, if there is one. NonePlaced
	// says that it has room for none of them.
	Unplaced   *backend.State
	NonePlaced bool
	Restart    Restart
}

// A Pool is the queue and the instances of one revision.
type Pool struct {
	set      *Set
	key      Key
	launcher backend.Launcher // nil if the pool follows another
	follower *follower        // nil otherwise
	changed  func()
	config   atomic.Pointer[Config] // written under mu

	requests, queuedBytes atomic.Int64 // its parts of the set's

	mu       sync.Mutex
	members  []*member // in routing, oldest first; a draining one has left
	queue    list.List // of *waiter; at most MaxQueue
	running  int       // slots taken, on draining instances too
	turn     int       // where the next search for a slot begins
	meter    meter
	scaler   *scale.Scaler // nil while the revision is at zero
	ticks    int
	proven   bool
	failure  *backend.State
	supplied bool
	closed   bool
	demand   scale.Demand
	calls    map[string]Calls // by method, of a fixed list

	journal journal
	ledger  *ledger // nil until there is something to count

	reports  map[string]Report // of the gateways that have any load
	reported Report            // their sum

	short   int // instances that are wanted and wait for room
	noRoom  bool
	owed    bool         // it has given up an instance for a restart, and has the first right to its room
	evicted time.Time    // when it last gave one up for another revision
	alive   atomic.Int32 // instances of which anything is left

	restart   Restart
	successor *member // started by a restart, and not in routing yet
}

// Key names the pool's revision.
func (p *Pool) Key() Key { return p.key }

// Config returns the pool's settings, which the caller must not change.
func (p *Pool) Config() *Config { return p.config.Load() }

// Configure replaces the pool's settings. Limit, H2C and Memory must stay as they are.
func (p *Pool) Configure(config Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config.Store(&config)
	if p.closed {
		return
	}
	if !config.Freeze {
		p.discardFrozen()
	}
	p.prove()
	if p.scaler != nil {
		p.scaler.Configure(config.Scale)
	}
	if config.Reachable {
		want := config.Scale.Cap(max(p.wanted(), p.floor()))
		p.resizeFor(want, p.whyBounded(want))
	} else if p.queued() == 0 {
		p.resizeFor(0, whyUnreachable)
	}
	p.settle()
}

// prove notes when the initial scale has been reached, or as much of it as there is room for. Or a
// new revision could never take over from an old one that fills the machine.
func (p *Pool) prove() {
	config, ready := p.Config(), p.count(backend.Ready)
	if !p.proven && (config.Proven || ready >= config.Scale.Floor(false) || (p.noRoom || p.unplaced() > 0) && ready > 0) {
		if p.proven = true; ready > 0 {
			p.failure = nil
		}
		p.changed()
	}
}

// Gone reports whether nothing is left of the instances of a pool that has been removed.
func (p *Pool) Gone() bool {
	freezer, ok := p.launcher.(backend.Freezer)
	return p.alive.Load() == 0 && (!ok || !freezer.Holds())
}

// Status returns the pool's present state.
func (p *Pool) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status()
}

func (p *Pool) status() Status {
	status := Status{Ready: p.count(backend.Ready), Desired: p.wanted(), Started: len(p.members), Proven: p.proven, Failure: p.failure, Supplied: p.supplied, NoRoom: p.noRoom, Restart: p.restart}
	status.NonePlaced = len(p.members) > 0 && p.unplaced() == len(p.members)
	for _, m := range p.members {
		if m.state.NoRoom {
			status.Unplaced = new(m.state)
		}
		if m.state.Phase != backend.Failed && m.state.Message != "" {
			status.Waiting = m.state.Message
		}
	}
	return status
}

func (p *Pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.refuseQueue(ErrClosed)
	if p.Follows() {
		for len(p.members) > 0 {
			p.remove(0)
		}
	} else {
		p.resize(0)
		p.advanceRestart()
	}
	p.set.setActive(p, false)
}

// observe takes in a change of an instance's state.
func (p *Pool) observe(m *member, state backend.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.drained != nil {
		return
	}
	lacked := m.state.Reason == backend.ReasonConfig
	p.countState(m, state)
	m.enter(state)
	m.refused = false
	switch {
	case m == p.successor:
	case state.Phase == backend.Failed && p.failureCounts():
		p.failure = &state
	case p.count(backend.Ready) > 0:
		if p.prove(); p.proven {
			p.failure = nil
		}
	case lacked && !p.proven && p.count(backend.Failed) == 0:
		p.failure, p.supplied = nil, true
	}
	p.settle()
	p.changed()
}

// failureCounts reports whether an instance's failure is now the revision's.
func (p *Pool) failureCounts() bool { return !p.proven || p.count(backend.Ready) == 0 }

// settle does what can be done for the queue after a change in the instances or the settings.
func (p *Pool) settle() {
	p.advanceRestart()
	p.dispatch()
	if p.allFailed() {
		p.refuseQueue(ErrFailed)
	}
	p.startOnDemand()
}

func (p *Pool) count(phase backend.Phase) int {
	n := 0
	for _, m := range p.members {
		if m.state.Phase == phase {
			n++
		}
	}
	return n
}

func (p *Pool) unplaced() (n int) {
	for _, m := range p.members {
		if m.state.NoRoom {
			n++
		}
	}
	return n
}

func (p *Pool) allFailed() bool {
	if p.Follows() {
		return p.follower.failed
	}
	return len(p.members) > 0 && p.count(backend.Failed) == len(p.members)
}
