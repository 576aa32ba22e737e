package pool

import (
	"slices"

	"rouse.dev/rouse/internal/backend"
)

// Restart is the state of the last restart that was asked for.
type Restart struct {
	ID   string
	Done bool
	// Failure is set if a new instance failed, which ends the restart and leaves the other old ones.
	Failure *backend.State
}

// Restart replaces the present instances one by one, each once its successor is ready. A call with
// the ID of the last one does nothing.
func (p *Pool) Restart(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.restart.ID == id {
		return
	}
	p.discardFrozen()
	p.dropSuccessor()
	p.restart = Restart{ID: id}
	for _, m := range p.members {
		m.old = true
	}
	p.advanceRestart()
}

func (p *Pool) restarting() bool { return p.restart.ID != "" && !p.restart.Done }

func isOld(m *member) bool { return m.old }

// advanceRestart takes the next step that the instances' states allow.
func (p *Pool) advanceRestart() {
	if !p.restarting() {
		return
	}
	fresh := slices.DeleteFunc(slices.Clone(p.members), isOld)
	if p.successor != nil {
		fresh = append(fresh, p.successor)
	}
	if i := slices.IndexFunc(fresh, func(m *member) bool { return m.state.Phase == backend.Failed }); i >= 0 {
		p.endRestart(new(fresh[i].state))
		return
	}
	next := slices.IndexFunc(p.members, isOld)
	if next >= 0 && p.successor != nil && p.successor.state.Phase == backend.Ready {
		p.retire(p.members[next])
		p.members[next], p.successor, p.failure = p.successor, nil, nil
		p.prove()
		next = slices.IndexFunc(p.members, isOld)
	}
	waiting := p.short > 0 && !p.noRoom || slices.ContainsFunc(fresh, func(m *member) bool { return m.state.Phase != backend.Ready })
	switch {
	case next < 0 && (p.successor != nil || !waiting):
		p.endRestart(nil)
	case waiting:
	case p.set.budget.take(p.cost(), false):
		p.successor = p.startMember()
	case int(p.alive.Load()) > len(p.members): // the one just replaced is about to leave its room
	default: // with no room for one more, the old one must go first
		want := p.wanted()
		p.remove(next)
		p.resize(want)
		p.owed = p.short > 0
	}
}

func (p *Pool) endRestart(failure *backend.State) {
	p.dropSuccessor()
	p.restart.Done, p.restart.Failure = true, failure
	for _, m := range p.members {
		m.old = false
	}
	p.changed()
}

func (p *Pool) dropSuccessor() {
	if p.successor != nil {
		p.retire(p.successor)
		p.successor = nil
	}
}
