package pool

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/upstream"
)

const (
	// upgradeGrace is how long a WebSocket may keep a draining instance.
	upgradeGrace = 60 * time.Second
	// minStopGrace is what a program gets after SIGTERM when its drain took all of the timeout.
	minStopGrace = 2 * time.Second
)

// A member is an instance as its pool sees it. The pool's lock guards the fields that change.
type member struct {
	instance backend.Instance
	upstream *upstream.Client
	state    backend.State
	readyAt  time.Time // when it last became ready
	running  int
	refused  bool          // it took no connection, and has not reported or seen a tick since
	drained  chan struct{} // made when the member leaves routing, closed when its last request ends
	idle     int           // ticks since it was last seen with a request, or starting
	old      bool          // a restart is to replace it
	stuck    atomic.Bool   // a call has timed out on it
	reading  reading
	reported int // the requests that gateways have on it

	// These are for a following pool.
	endpoint backend.Endpoint
	barred   int // for how many ticks its sidecar's refusal keeps requests from it
	silent   int // for how many ticks it stays refused, as it has not answered at all
	borrowed int // of running, those that another gateway counts
}

// startMember uses room that has been taken from the budget.
func (p *Pool) startMember() *member {
	p.alive.Add(1)
	m := &member{}
	doubt := !p.proven || p.restarting() && slices.ContainsFunc(p.members, isOld)
	m.instance = p.launcher.Start(doubt, func(state backend.State) { p.observe(m, state) })
	if adopted, ok := m.instance.(backend.Adopted); ok {
		m.state = adopted.Found()
	}
	m.upstream = upstream.New(m.instance.Dial, p.Config().H2C)
	return m
}

func (m *member) enter(state backend.State) {
	if state.Phase == backend.Ready && m.state.Phase != backend.Ready {
		m.readyAt = time.Now()
	}
	m.state = state
}

// freezeLast hands the only member back to the launcher, if that will keep it and nothing is wrong with it.
func (p *Pool) freezeLast() bool {
	m := p.members[0]
	freezer, ok := p.launcher.(backend.Freezer)
	if !ok || !p.Config().Freeze || !m.usable() || m.running > 0 || m.old || !freezer.Freeze(m.instance) {
		return false
	}
	m.drained, p.members = make(chan struct{}), nil
	m.upstream.Close()
	p.set.budget.giveBack(p.cost())
	p.alive.Add(-1)
	return true
}

func (p *Pool) discardFrozen() {
	if freezer, ok := p.launcher.(backend.Freezer); ok {
		freezer.Discard()
	}
}

// remove takes a member out of routing.
func (p *Pool) remove(i int) {
	p.retire(p.members[i])
	p.members = slices.Delete(p.members, i, i+1)
}

// replace starts another instance in a member's stead.
func (p *Pool) replace(i int) {
	want := p.wanted()
	p.remove(i)
	p.resize(want)
	p.settle()
	p.changed()
}

// retire lets a member that leaves routing finish its requests, and only then signals it.
func (p *Pool) retire(m *member) {
	m.drained = make(chan struct{})
	if m.running == 0 {
		close(m.drained)
	}
	config := p.Config()
	deadline, cost, busy := time.Now().Add(max(config.Timeout, config.CallTimeout)), p.cost(), m.running > 0
	var release func()
	if p.set.budget.drain(cost); !busy {
		release = p.set.budget.stop(cost)
	}
	p.set.tasks.Go(func() {
		defer p.alive.Add(-1)
		if busy {
			m.awaitDrain(p.set, deadline)
			release = p.set.budget.stop(cost)
		}
		defer release()
		m.upstream.Close()
		if m.stuck.Load() { // it may never come to handle the signal
			deadline = time.Now()
		}
		grace, cancel := context.WithTimeout(p.set.killing, max(time.Until(deadline), minStopGrace))
		defer cancel()
		m.instance.Stop(grace)
	})
}

func (m *member) awaitDrain(set *Set, deadline time.Time) {
	upgrades, cancelUpgrades := context.WithTimeout(set.closing, upgradeGrace)
	defer cancelUpgrades()
	defer context.AfterFunc(upgrades, m.upstream.CloseTunnels)()

	requests, cancel := context.WithDeadline(set.killing, deadline)
	defer cancel()
	select {
	case <-m.drained:
	case <-requests.Done():
	}
}
