package delivery

import (
	"sync/atomic"
	"time"
)

// counters last for as long as their owner has a feed.
type counters struct {
	delivered, failedCalls, givenUp atomic.Uint64
	last                            atomic.Int64 // in Unix milliseconds
}

// Totals are an owner's, over all its feeds.
type Totals struct {
	// Delivered and GivenUp count events. One that is given up is a dead letter, or has gone to their sink.
	Delivered, GivenUp uint64
	// Last is when one was last delivered, or zero.
	Last        time.Time
	FailedCalls uint64
	Lag         int64
	Reading     bool
}

// Totals returns those of each owner that has a feed.
func (e *Engine) Totals() map[Owner]Totals {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := make(map[Owner]Totals, len(e.feeds))
	for owner, feeds := range e.feeds {
		c := e.counters[owner]
		sum := Totals{Delivered: c.delivered.Load(), GivenUp: c.givenUp.Load(), FailedCalls: c.failedCalls.Load(), Reading: true}
		if last := c.last.Load(); last > 0 {
			sum.Last = time.UnixMilli(last)
		}
		for _, sink := range feeds {
			sink.mu.Lock() // and not look, after which Changed would come again
			sum.Lag, sum.Reading = sum.Lag+sink.status.Lag, sum.Reading && sink.status.Reading
			sink.mu.Unlock()
		}
		all[owner] = sum
	}
	return all
}
