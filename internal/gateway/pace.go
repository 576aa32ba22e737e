package gateway

import (
	"errors"
	"time"
)

const (
	// leastProgress is what must move within the patience, if the gateway waits for the client all that time.
	leastProgress = 32 << 10
	// looks is how often within the patience a request is looked at. That spares its reads and writes a deadline each.
	looks = 6
)

var errTooSlow = errors.New("the request's body came too slowly")

// A pace tells a client that holds a request up from one that is merely the slower side.
type pace struct {
	patience time.Duration // 0 if the client may take its time
	since    time.Time     // zero unless every look from then on has found the gateway waiting
	moved    int64         // at that time
}

// tooSlow takes one look: whether the gateway waits for the client, and how many bytes have moved in all.
func (p *pace) tooSlow(now time.Time, waiting bool, moved int64) bool {
	switch {
	case p.patience == 0 || !waiting:
		p.since = time.Time{}
	case p.since.IsZero() || moved-p.moved >= leastProgress:
		p.since, p.moved = now, moved
	default:
		return now.Sub(p.since) >= p.patience
	}
	return false
}
