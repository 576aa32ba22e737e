package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// redialPauses space the tries after an instance has refused a connection. They give the backend
// time to see that the program has ended; from then on the request waits in the queue.
var redialPauses = [...]time.Duration{2 * time.Millisecond, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}

// An exchange is one request on its way through the gateway.
type exchange struct {
	w      http.ResponseWriter
	pool   *pool.Pool
	clock  *clock
	upload *upload // nil if the request has no body
	out    *http.Request
}

func serve(w http.ResponseWriter, r *http.Request, p *pool.Pool) {
	x := exchange{w: w, pool: p, clock: startClock(w, r, p.Config())}
	defer x.clock.finish()
	x.out = outbound(x.clock.wanted, r)
	if r.ContentLength != 0 {
		x.upload = startUpload(w, r, x.clock)
		defer x.upload.finish()
		x.out.Body = x.upload
	}
	for _, pause := range redialPauses {
		err := x.try()
		if !errors.Is(err, upstream.ErrNotSent) || x.upload.begun() {
			x.fail(err)
			return
		}
		select {
		case <-time.After(pause):
		case <-x.clock.wanted.Done():
		}
	}
	x.fail(x.try())
}

// try returns an error only while nothing has been sent to the client.
func (x *exchange) try() error {
	if err := context.Cause(x.clock.wanted); err != nil {
		return err
	}
	slot, err := x.pool.Acquire(x.clock.wanted)
	if err != nil {
		return err
	}
	defer slot.Release()
	res, err := slot.Upstream().Do(upstream.Call{Request: x.out, Linger: x.clock.allowed, Informational: x.inform})
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode == http.StatusSwitchingProtocols {
		return x.tunnel(res)
	}
	x.relay(res)
	return nil
}

func (x *exchange) inform(code int, header http.Header) {
	dropHopByHop(header)
	maps.Copy(x.w.Header(), header)
	x.w.WriteHeader(code)
	for name := range header {
		delete(x.w.Header(), name)
	}
}

// fail answers for the program. It gives no detail: that is for the service's owner, in its status.
func (x *exchange) fail(err error) {
	switch {
	case err == nil:
	case x.clock.expired():
		http.Error(x.w, errTimeout.Error(), http.StatusGatewayTimeout)
	case errors.Is(err, pool.ErrFull), errors.Is(err, pool.ErrFailed):
		http.Error(x.w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, pool.ErrClosed):
		http.Error(x.w, err.Error(), http.StatusNotFound)
	case x.upload.broken():
		http.Error(x.w, "the request's body is cut short or malformed", http.StatusBadRequest)
	default:
		http.Error(x.w, "the program refused or dropped the connection", http.StatusBadGateway)
	}
}
