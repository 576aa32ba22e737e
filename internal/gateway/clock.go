package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"rouse.dev/rouse/internal/pool"
)

// lastWords is how long a client that is slow to read gets for the end of a timed-out response.
const lastWords = 2 * time.Second

var errTimeout = errors.New("request timeout")

// A clock holds a request to its revision's three timeouts, with one timer.
type clock struct {
	// wanted ends when the client leaves or the time is up.
	wanted context.Context
	// allowed ends only when the time is up. It is set under a hard limit, where the program is
	// waited for even if the client has left.
	allowed                     context.Context
	cancelWanted, cancelAllowed context.CancelCauseFunc

	w      http.ResponseWriter
	config *pool.Config
	began  time.Time

	mu       sync.Mutex
	timer    *time.Timer
	active   time.Time // when bytes last moved
	answered bool
	stopped  bool
}

func startClock(w http.ResponseWriter, r *http.Request, config *pool.Config) *clock {
	now := time.Now()
	c := &clock{w: w, config: config, began: now, active: now}
	c.wanted, c.cancelWanted = context.WithCancelCause(r.Context())
	if config.Limit > 0 {
		c.allowed, c.cancelAllowed = context.WithCancelCause(context.Background())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(c.deadline().Sub(now), c.check)
	return c
}

// deadline is the earliest timeout that applies. It only ever moves later.
func (c *clock) deadline() time.Time {
	allowance := c.config.Timeout
	if limit := c.config.ResponseStartTimeout; limit > 0 && !c.answered {
		allowance = min(allowance, limit)
	}
	if limit := c.config.IdleTimeout; limit > 0 {
		allowance = min(allowance, c.active.Sub(c.began)+limit)
	}
	return c.began.Add(allowance)
}

func (c *clock) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	if left := time.Until(c.deadline()); left > 0 {
		c.timer.Reset(left)
		return
	}
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(lastWords))
	c.cancel(errTimeout)
}

// progress notes that bytes have moved, from the program if answer is set.
func (c *clock) progress(answer bool) {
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
	c.stop()
	c.cancel(context.Canceled)
}

func (c *clock) cancel(cause error) {
	c.cancelWanted(cause)
	if c.cancelAllowed != nil {
		c.cancelAllowed(cause)
	}
}

func (c *clock) expired() bool { return errors.Is(context.Cause(c.wanted), errTimeout) }
