package pool

import (
	"context"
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
	running  int
	refused  bool          // it took no connection, and has not reported or seen a tick since
	drained  chan struct{} // made when the member leaves routing, closed when its last request ends
}

func (p *Pool) startMember() *member {
	m := &member{}
	m.instance = p.launcher.Start(func(state backend.State) { p.observe(m, state) })
	m.upstream = upstream.New(m.instance.Dial, p.Config().H2C)
	return m
}

// retire lets a member that leaves routing finish its requests, and only then signals it.
func (p *Pool) retire(m *member) {
	m.drained = make(chan struct{})
	if m.running == 0 {
		close(m.drained)
	}
	deadline := time.Now().Add(p.Config().Timeout)
	p.set.tasks.Go(func() {
		m.awaitDrain(p.set, deadline)
		m.upstream.Close()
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
