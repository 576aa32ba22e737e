package pool

import (
	"math"
	"slices"
	"sync"
	"time"
)

// promptStop is how long a program that has been asked to end is counted on to do so.
const promptStop = 2 * time.Second

// Room is an amount of the machine.
type Room struct {
	Instances int
	Memory    int64
}

// Unlimited is a budget that nothing exhausts.
var Unlimited = Room{math.MaxInt32, math.MaxInt64 / 2}

func (r Room) plus(o Room) Room  { return Room{r.Instances + o.Instances, r.Memory + o.Memory} }
func (r Room) minus(o Room) Room { return Room{r.Instances - o.Instances, r.Memory - o.Memory} }
func (r Room) holds(o Room) bool { return o.Instances <= r.Instances && o.Memory <= r.Memory }

// A budget counts an instance from its start until it is frozen, or nothing is left of it. Its lock is taken last.
type budget struct {
	limit   Room
	changed chan struct{} // holds a token when a waiting pool may fare better

	mu       sync.Mutex
	used     Room
	draining Room // of used: out of routing, and finishing requests or slow to end
	stopping Room // of used: asked to end
	// promised is being freed for waiting pools, and no newcomer may take it.
	promised Room
	waiting  []*Pool // in order of arrival
}

// take reserves room for an instance. Only makeRoom, which serves the waiting pools, may use what is promised.
func (b *budget) take(cost Room, promisedToo bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	free := b.limit.minus(b.used)
	if !promisedToo {
		free = free.minus(b.promised)
	}
	if !free.holds(cost) {
		return false
	}
	b.used = b.used.plus(cost)
	return true
}

func (b *budget) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change(); len(b.waiting) > 0 || b.promised != (Room{}) {
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
}

func (b *budget) giveBack(cost Room) { b.update(func() { b.used = b.used.minus(cost) }) }

func (b *budget) drain(cost Room) { b.update(func() { b.draining = b.draining.plus(cost) }) }

// stop counts a drained instance as about to go, for as long as a prompt program needs. The caller
// calls release when it has gone.
func (b *budget) stop(cost Room) (release func()) {
	bucket := &b.stopping
	move := func(from, to *Room) { *from, *to = from.minus(cost), to.plus(cost) }
	b.update(func() { move(&b.draining, bucket) })
	slow := time.AfterFunc(promptStop, func() {
		b.update(func() {
			if bucket != nil {
				move(bucket, &b.draining)
				bucket = &b.draining
			}
		})
	})
	return func() {
		slow.Stop()
		b.update(func() { *bucket, b.used, bucket = bucket.minus(cost), b.used.minus(cost), nil })
	}
}

func (b *budget) setWaiting(p *Pool, on bool) {
	b.update(func() {
		if b.waiting = slices.DeleteFunc(b.waiting, func(other *Pool) bool { return other == p }); on {
			b.waiting = append(b.waiting, p)
		}
	})
}

func (b *budget) waitingPools() []*Pool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.waiting)
}

// outlook returns the room that is free, that soon will be, and that will be once the drains are over.
func (b *budget) outlook() (now, soon, later Room) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now = b.limit.minus(b.used)
	return now, now.plus(b.stopping), now.plus(b.stopping).plus(b.draining)
}

func (b *budget) promise(room Room) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.promised = room
}
