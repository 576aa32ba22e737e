package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/pool"
)

// lastWords is how long a client that is slow to read gets for the end of a timed-out response.
const lastWords = 2 * time.Second

// watchAfter is when a request begins to notice that its client has left. Most are over by then, and are
// spared the cost.
const watchAfter = 25 * time.Millisecond

var (
	errTimeout     = errors.New("request timeout")
	errCallTimeout = errors.New("timeout exceeded")
)

// A clock holds a request to its revision's timeouts, and its client to a pace, with one timer.
type clock struct {
	// wanted ends when the client leaves or the time is up.
	wanted latch
	// allowed ends only when the time is up. Under a hard limit or a call's timeout, the program is waited
	// for even if the client has left.
	allowed latch
	client  context.Context

	arrived time.Time
	w       http.ResponseWriter
	config  *pool.Config
	// onClient counts the reads from the client and the writes to it that are under way.
	onClient atomic.Int32
	// While the upload is a stream, its read is no wait for the client: pauses are part of the protocol.
	uploading, stream atomic.Bool
	moved             atomic.Int64 // bytes of both bodies

	mu         sync.Mutex
	unlink     func() bool // nil until the client is watched
	timer      *time.Timer
	began      time.Time
	extra      time.Duration // a delivery's own timeout
	active     time.Time     // when bytes last moved
	callEnd    time.Time     // zero unless a call with a timeout has its slot
	answered   bool
	stopped    bool
	timedOut   bool
	clientLate bool
	pace       pace
	clientSlow bool // the request has been cut for it
}

func startClock(w http.ResponseWriter, r *http.Request, config *pool.Config) *clock {
	now := time.Now()
	c := &clock{w: w, config: config, client: r.Context(), arrived: now, began: now, active: now}
	if c.client.Err() != nil {
		c.wanted.end()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(c.untilCheck(now), c.check)
	return c
}

// call starts the timeout of a call. With 0 the request is back to waiting for a slot.
func (c *clock) call(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timedOut || c.stopped {
		return
	}
	if c.callEnd = (time.Time{}); timeout > 0 {
		c.callEnd = time.Now().Add(timeout)
	}
	c.timer.Reset(c.untilCheck(time.Now()))
}

// restart leaves the wait for a slot out of the timeouts, and adds one unless that is 0.
func (c *clock) restart(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); !c.timedOut && !c.stopped {
		c.began, c.active, c.extra = now, now, timeout
		c.timer.Reset(c.untilCheck(now))
	}
}

// callExpired reports whether it is the call's own time that is up.
func (c *clock) callExpired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timedOut && c.deadline().Equal(c.callEnd)
}

// deadline is the earliest timeout that applies. Only call and restart move it earlier.
func (c *clock) deadline() time.Time {
	allowance := c.config.Timeout
	if !c.callEnd.IsZero() {
		allowance = c.callEnd.Sub(c.began)
	}
	if c.extra > 0 {
		allowance = min(allowance, c.extra)
	}
	if limit := c.config.ResponseStartTimeout; limit > 0 && !c.answered {
		allowance = min(allowance, limit)
	}
	if limit := c.config.IdleTimeout; limit > 0 {
		allowance = min(allowance, c.active.Sub(c.began)+limit)
	}
	return c.began.Add(allowance)
}

func (c *clock) untilCheck(now time.Time) time.Duration {
	left := c.deadline().Sub(now)
	if c.unlink == nil {
		return min(left, c.began.Add(watchAfter).Sub(now))
	}
	if c.pace.patience > 0 {
		return min(left, c.pace.patience/looks)
	}
	return left
}

func (c *clock) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	if c.unlink == nil {
		c.unlink = context.AfterFunc(c.client, c.wanted.end)
		// With a longer idle timeout the revision says that long pauses are in order.
		if from := connectionOf(c.client); from != nil && c.config.IdleTimeout <= from.owner.patience {
			c.pace.patience = from.owner.patience
		}
	}
	now := time.Now()
	switch {
	case !now.Before(c.deadline()):
		c.timedOut, c.clientLate = true, c.onClient.Load() > 0
	case c.pace.tooSlow(now, c.waitsForClient(), c.moved.Load()):
		c.stopped, c.clientSlow = true, true
	default:
		c.timer.Reset(c.untilCheck(now))
		return
	}
	_ = http.NewResponseController(c.w).SetWriteDeadline(now.Add(lastWords))
	c.cancel()
}

func (c *clock) waitsForClient() bool {
	if c.stream.Load() && c.uploading.Load() {
		return c.onClient.Load() > 1
	}
	return c.onClient.Load() > 0
}

// progress notes that bytes have moved, from the program if answer is set.
func (c *clock) progress(bytes int, answer bool) {
	c.moved.Add(int64(bytes))
	if c.config.IdleTimeout == 0 && c.config.ResponseStartTimeout == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active, c.answered = time.Now(), c.answered || answer
}

// stop lifts the timeouts.
func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.timer.Stop()
}

func (c *clock) finish() {
	if c.stop(); c.unlink != nil {
		c.unlink()
	}
	c.cancel()
}

// cancel keeps the order that upstream.Call asks for.
func (c *clock) cancel() {
	c.allowed.end()
	c.wanted.end()
}

func (c *clock) expired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timedOut
}

func (c *clock) clientWasSlow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clientSlow
}

// clientWasLate reports whether the time ran out while the gateway waited for the client.
func (c *clock) clientWasLate() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clientLate
}
