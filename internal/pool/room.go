package pool

import (
	"cmp"
	"slices"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// idleTicks is how many seconds without a request make an instance fair game for a revision that
// already has one.
const idleTicks = 3

// An urgency is how badly a pool needs the instance that it has no room for.
type urgency int

const (
	// content pools can do without, and take only what is free.
	content urgency = iota
	// pressed pools take the place of instances that have been idle for a while.
	pressed
	// starved pools have no instance, and take the place of any that another revision can spare.
	starved
	// owed pools do the same, ahead of all others.
	owed
)

func (p *Pool) cost() Room { return Room{1, p.Config().Memory} }

// wanted counts the instances that the pool has and those that it has no room for.
func (p *Pool) wanted() int { return len(p.members) + p.short }

func (p *Pool) setShort(n int) {
	if (n > 0) != (p.short > 0) {
		p.set.budget.setWaiting(p, n > 0)
	}
	p.short, p.noRoom, p.owed = n, p.noRoom && n > 0, p.owed && n > 0
}

func (p *Pool) urgency() urgency {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.short == 0:
		return content
	case p.owed:
		return owed
	case len(p.members) == 0:
		return starved
	case len(p.members) < p.floor(), p.queue.Len() > 0:
		return pressed
	// With no queue, what it wants is headroom. Two such pools would take it from each other for ever.
	case p.Config().Limit > 0, time.Since(p.evicted) < p.Config().Scale.StableWindow,
		slices.ContainsFunc(p.members, func(m *member) bool { return m.idle >= idleTicks }):
		return content
	}
	return pressed
}

// makeRoom gives free room to the pools that wait for it, and retires instances for those that are
// left. Only the clock's goroutine calls it.
func (s *Set) makeRoom() {
	waiting := s.budget.waitingPools()
	urgencies := make(map[*Pool]urgency, len(waiting))
	for _, p := range waiting {
		urgencies[p] = p.urgency()
	}
	slices.SortStableFunc(waiting, func(a, b *Pool) int { return cmp.Compare(urgencies[b], urgencies[a]) })
	var promised Room
	var spares []spare
	for _, p := range waiting {
		// One instance at a time, so that the pools behind get their turn.
		now, _, later := s.budget.outlook()
		fits := now.minus(promised).holds(p.cost()) || urgencies[p] >= starved && now.holds(p.cost()) && later.minus(promised).holds(p.cost())
		if fits && p.grow() {
			continue
		}
		if spares == nil {
			spares = s.spares()
		}
		victims, found := s.choose(spares, p, urgencies[p], promised)
		if found {
			promised = promised.plus(p.cost())
			s.budget.promise(promised)
		}
		for _, victim := range victims {
			victim.pool.evict(victim.member)
			spares = slices.DeleteFunc(spares, func(other spare) bool { return other.member == victim.member })
		}
		p.setNoRoom(!found)
	}
	s.budget.promise(promised)
}

// A spare is an instance that its revision's floor does not need.
type spare struct {
	pool   *Pool
	member *member
	idle   int // ticks without a request; -1 if it is busy
	rank   int // 1 if it would be the last of its pool to go
}

// spares lists the longest idle first, and of the busy ones those of the largest pool.
func (s *Set) spares() []spare {
	spares := []spare{}
	for _, p := range s.activePools() {
		p.mu.Lock()
		own := make([]spare, len(p.members))
		for i, m := range p.members {
			own[i] = spare{pool: p, member: m, idle: m.idle}
			if m.running > 0 || p.queue.Len() > 0 || m.state.Phase != backend.Ready && m.state.Phase != backend.Failed {
				own[i].idle = -1
			}
		}
		slices.SortStableFunc(own, func(a, b spare) int {
			return cmp.Or(cmp.Compare(b.idle, a.idle), cmp.Compare(a.member.worth(), b.member.worth()))
		})
		for i := range max(0, len(own)-p.floor()) {
			if own[i].rank = len(own) - i; own[i].idle >= 0 || own[i].rank > 1 {
				spares = append(spares, own[i])
			}
		}
		p.mu.Unlock()
	}
	slices.SortStableFunc(spares, func(a, b spare) int { return cmp.Or(cmp.Compare(b.idle, a.idle), cmp.Compare(b.rank, a.rank)) })
	return spares
}

// choose returns the instances to retire for one more of p's. It returns none if they would not be enough.
func (s *Set) choose(spares []spare, p *Pool, need urgency, promised Room) (victims []spare, found bool) {
	_, soon, later := s.budget.outlook()
	soon, later = soon.minus(promised), later.minus(promised)
	for _, candidate := range spares {
		// A drain may be long, so an idle instance goes before one is waited for, but no busy one does.
		if soon.holds(p.cost()) || need == content || need == pressed && candidate.idle < idleTicks || candidate.idle < 0 && later.holds(p.cost()) {
			break
		}
		if candidate.pool != p {
			victims = append(victims, candidate)
			soon, later = soon.plus(candidate.pool.cost()), later.plus(candidate.pool.cost())
		}
	}
	if !later.holds(p.cost()) {
		return nil, false
	}
	// A large one at the end may have made small ones before it needless.
	return slices.DeleteFunc(victims, func(victim spare) bool {
		needless := soon.minus(victim.pool.cost()).holds(p.cost()) || victim.idle < 0 && later.minus(victim.pool.cost()).holds(p.cost())
		if needless {
			soon, later = soon.minus(victim.pool.cost()), later.minus(victim.pool.cost())
		}
		return needless
	}), true
}

// grow starts one of the instances that there was no room for.
func (p *Pool) grow() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.short == 0 {
		return true
	}
	if !p.set.budget.take(p.cost(), true) {
		return false
	}
	p.members = append(p.members, p.startMember())
	short := p.short - 1
	p.setShort(0)
	p.setShort(short) // at the back of the line, and with another turn due
	p.changed()
	return true
}

// evict retires an instance for another revision's sake.
func (p *Pool) evict(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.members, m)
	if i < 0 {
		return
	}
	p.evicted = time.Now()
	before := p.wanted()
	p.remove(i)
	p.resize(max(len(p.members), p.floor()))
	p.noteChange(before, whyEvicted)
	p.settle()
	p.changed()
	p.sleepIfEmpty()
}

func (p *Pool) setNoRoom(none bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if none = none && p.short > 0; none != p.noRoom {
		p.noRoom = none
		p.prove()
		p.settle()
		p.changed()
	}
}
