package pool

import (
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/scale"
)

// maxCreating bounds the instances that demand has in the making at one time. More would only
// delay the first of them, and a burst of short requests is over before they are up.
const maxCreating = 4

// wake puts a revision that was at zero on the clock.
func (p *Pool) wake() {
	if p.scaler != nil || p.Follows() && p.follower.awake {
		return
	}
	now := time.Now()
	if p.Follows() {
		p.follower.awake, p.follower.quiet = true, 0
	} else {
		p.scaler = scale.New(p.Config().Scale, now)
	}
	p.meter = meter{since: now, last: now}
	p.set.setActive(p, true)
}

// tick takes a sample, and a decision when one is due. It comes once a second.
func (p *Pool) tick() {
	if p.Follows() {
		p.tickFollower()
		return
	}
	usage, measured := p.readUsage()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.scaler == nil {
		return
	}
	p.measure()
	usage.Concurrency, usage.RPS = p.meter.sample()
	usage.Concurrency, usage.RPS = usage.Concurrency+p.reported.Concurrency, usage.RPS+p.reported.RPS
	p.scaler.Record(usage.Concurrency, usage.RPS)
	p.noteDemand(usage.Concurrency, usage.RPS)
	p.journal.addSecond(usage.Concurrency)
	if p.Config().Scale.HPA.On() {
		p.scaler.RecordLoad(usage, measured)
	}
	for _, m := range p.members {
		m.upstream.CloseExpired()
		m.refused = false
		if m.idle++; m.running > 0 || m.state.Phase < backend.Ready {
			m.idle = 0
		}
	}
	p.dispatch()
	if p.ticks++; p.ticks%int(scale.Interval/time.Second) != 0 {
		return
	}
	p.resizeFor(p.decide())
	p.noteSample()
	p.advanceRestart()
	p.sleepIfEmpty()
}

func (p *Pool) sleepIfEmpty() {
	if p.wanted() == 0 && len(p.reports) == 0 {
		p.scaler, p.demand, p.journal.decision = nil, scale.Demand{}, scale.Decision{}
		p.set.setActive(p, false)
	}
}

// decide gives no reason if it is the scaler's.
func (p *Pool) decide() (want int, why string) {
	queued := p.queued() > 0
	defer func() { p.journal.standing = why }()
	if !p.Config().Reachable {
		if p.journal.decision = (scale.Decision{}); queued { // demand has started what they need; no floor applies
			return p.wanted(), whyNeeded
		}
		return 0, whyUnreachable
	}
	seen := scale.Observed{Ready: p.count(backend.Ready), Instances: len(p.members), Busy: queued || p.running+p.reported.Running > 0, Proven: p.proven}
	p.journal.decision = p.scaler.Decide(seen, time.Now())
	if want = p.journal.decision.Count; want < p.floor() {
		want, why = p.floor(), whyHealing
	}
	switch {
	case p.allFailed() && want > len(p.members):
		return len(p.members), whyFailing
	case queued && want < p.wanted() && !p.allFailed():
		return p.wanted(), whyNeeded
	}
	return want, why
}

// floor keeps one instance trying after a failure, so that the revision heals with no request.
func (p *Pool) floor() int {
	floor := p.Config().Scale.Floor(p.proven)
	if p.failure != nil {
		return max(floor, 1)
	}
	return floor
}

// startOnDemand starts instances for the requests that no present or coming slot will take.
func (p *Pool) startOnDemand() {
	if p.queued() == 0 {
		return
	}
	if p.Follows() {
		p.set.reportSoon(p)
		return
	}
	config, have := p.Config(), len(p.members)
	want := 1
	if config.Limit > 0 && p.failure == nil && !config.Scale.HPA.On() {
		load := p.queued()
		for _, m := range p.members {
			load += m.running + m.reported
		}
		want = min((load+config.Limit-1)/config.Limit, have+maxCreating-p.count(backend.Creating))
	}
	want = min(max(want, config.Scale.Activation), config.Scale.Ceiling(p.count(backend.Ready)))
	if want > p.wanted() {
		p.resizeFor(want, p.whyOnDemand())
		p.scaler.Hold(want, time.Now())
	}
}

// resize starts or retires instances until want of them are in routing, or wait for room.
func (p *Pool) resize(want int) {
	if want != p.wanted() {
		defer p.changed()
	}
	if want > 0 {
		p.wake()
	}
	// Once a pool waits, makeRoom alone gives it more, in its turn.
	for len(p.members) < want && p.short == 0 && p.set.budget.take(p.cost(), false) {
		p.members = append(p.members, p.startMember())
	}
	mayWake := p.Config().Reachable && !p.closed
	for len(p.members) > want {
		if len(p.members) > 1 || !mayWake || !p.freezeLast() {
			p.remove(p.leastNeeded())
		}
	}
	p.setShort(want - len(p.members))
	p.launcher.KeepWarm(len(p.members) == 0 && mayWake)
}

// leastNeeded prefers the newest of those that are worth least.
func (p *Pool) leastNeeded() int {
	least := 0
	for i, m := range p.members {
		if m.worth() <= p.members[least].worth() {
			least = i
		}
	}
	return least
}

// worth is lowest for an instance that has failed, then one that is not ready, then the least busy.
func (m *member) worth() int {
	switch m.state.Phase {
	case backend.Failed:
		return -2
	case backend.Ready:
		return m.running + m.reported
	default:
		return -1
	}
}
