package gateway

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// handOver is how long a sidecar waits for a slot. A gateway counts one as free a moment before the
// sidecar does, and after that the request is better off elsewhere.
const handOver = 50 * time.Millisecond

// Guard is a sidecar's half of the hop: it passes a gateway's request to the one instance of a pool,
// with its headers as they are. If it returns a refusal, the program has seen nothing and the caller answers.
func Guard(w http.ResponseWriter, r *http.Request, p *pool.Pool) upstream.Refusal {
	x := exchange{w: w, pool: p, clock: startClock(w, r, p.Config()), hints: true}
	defer x.clock.finish()
	slot, err := p.AcquireOwn(&x.clock.wanted, handOver)
	if err != nil {
		return upstream.Busy
	}
	x.out = outbound(&x.clock.wanted, r)
	if r.ContentLength != 0 {
		x.upload = startUpload(w, r, x.clock, sidecarLeftover)
		x.out.Body, x.connected = x.upload, sync.OnceFunc(func() { w.WriteHeader(http.StatusContinue) })
	}
	var refusal upstream.Refusal
	defer func() {
		if refusal == "" { // or it would wait for a body that is held back
			x.upload.finish()
		}
	}()
	if err = x.use(slot); errors.Is(err, upstream.ErrNotSent) && !x.upload.begun() && x.clock.wanted.Err() == nil {
		refusal = upstream.NotReady
	} else {
		x.fail(err)
	}
	return refusal
}
