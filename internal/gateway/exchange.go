package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// redialPauses space the tries after an instance has refused a connection. They give the backend
// time to see that the program has ended; from then on the request waits in the queue.
var redialPauses = [...]time.Duration{
	2 * time.Millisecond, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond, time.Second,
}

const (
	longestClusterPause = 100 * time.Millisecond
	maxReroutes         = 5
	// fieldOverhead is about what a header's field takes in memory beside its text.
	fieldOverhead = 64
)

const timingHeader, startTiming = "Server-Timing", "rouse-start"

var (
	errDropped = errors.New("the program refused or dropped the connection")
	errBadBody = errors.New("the request's body is cut short or malformed")
)

// An exchange is one request on its way through the gateway.
type exchange struct {
	w      http.ResponseWriter
	pool   *pool.Pool
	clock  *clock
	upload *upload // nil if the request has no body
	out    *http.Request
	hints  bool         // the client may be sent 1xx responses
	cors   *access.CORS // nil if the program's own headers count

	delivery *delivery   // nil unless the request is the engine's
	seen     bool        // a program may have got it
	start    *pool.Start // the first that it has waited for, if any

	status            int       // of the answer that the client gets
	slotted, switched time.Time // when it last got a slot, and when it became a tunnel

	connected func() // for a sidecar
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, p *pool.Pool) {
	x := exchange{w: w, pool: p, delivery: g.delivery}
	if err := p.Enter(); err != nil {
		g.delivery.unseen(w)
		x.refuse(err, http.StatusServiceUnavailable)
		x.record(time.Now())
		return
	}
	defer p.Leave()
	x.clock = startClock(w, r, p.Config())
	defer x.clock.finish()
	defer x.record(x.clock.arrived)
	if g.rule != nil {
		x.cors = g.rule.CORS
	}
	// net/http writes its 100 Continue from the goroutine that reads the body, with no lock against
	// other 1xx responses.
	x.hints = r.ProtoAtLeast(1, 1) && r.Header["Expect"] == nil
	x.out = outbound(&x.clock.wanted, r)
	// A delivery has the forwarded headers of the client whose call was stored, if any.
	if g.delivery == nil && g.setForwarded(x.out) {
		connectionOf(r.Context()).isProxy()
	}
	if r.ContentLength != 0 {
		x.upload = startUpload(w, r, x.clock, leftoverBytes)
		defer x.upload.finish()
		x.out.Body = x.upload
	}
	x.fail(g.deliver(&x))
}

// deliver tries again for as long as no program has seen the request, within the bound of redialPauses.
// On a cluster the news of an instance's end may be long in coming, so there only the timeout bounds it.
func (g *Gateway) deliver(x *exchange) error {
	err := x.try()
	for reroutes, redials := 0, 0; ; err = x.try() {
		switch {
		case errors.Is(err, pool.ErrClosed) && reroutes < maxReroutes:
			// The revision went while the request waited, but its host may lead to another by now.
			reroutes++
			next, err := g.route(g.hostOf(x.out), x.out, x.w.Header())
			if err != nil {
				return err
			}
			x.pool = next
		case errors.Is(err, upstream.ErrNotSent) && !x.upload.begun() && (redials < len(redialPauses) || x.pool.Follows()):
			pause := redialPauses[min(redials, len(redialPauses)-1)]
			if redials++; x.pool.Follows() {
				pause = min(pause, longestClusterPause)
			}
			select {
			case <-time.After(pause):
			case <-x.clock.wanted.Done():
			}
		default:
			return err
		}
	}
}

// try returns an error only while nothing has been sent to the client.
func (x *exchange) try() error {
	if err := x.clock.wanted.Err(); err != nil {
		return err
	}
	slot, err := x.pool.AcquireFor(&x.clock.wanted, x)
	if err != nil {
		return err
	}
	return x.use(slot)
}

// Weight implements pool.Request.
func (x *exchange) Weight() int64 { return headerWeight(x.out) + x.upload.buffered() }

func headerWeight(r *http.Request) int64 {
	size := len(r.Method) + len(r.Host) + len(r.URL.Path) + len(r.URL.RawPath) + len(r.URL.RawQuery)
	for _, fields := range []http.Header{r.Header, r.Trailer} {
		for name, values := range fields {
			size += len(name) + fieldOverhead*max(1, len(values))
			for _, value := range values {
				size += len(value)
			}
		}
	}
	return int64(size)
}

// use releases the slot.
func (x *exchange) use(slot pool.Slot) (err error) {
	defer slot.Release()
	x.start, x.slotted = cmp.Or(x.start, slot.Start), time.Now()
	if w, ok := x.w.(*watched); ok {
		w.watch.Sending(x.out.Header, slot.Start)
	}
	config, call := x.pool.Config(), upstream.Call{Request: x.out, Connected: x.connected}
	if x.delivery != nil {
		x.clock.restart(x.delivery.timeout)
	}
	var status int // stays 0 if the program gives no answer
	if config.Function != "" || config.CallTimeout > 0 {
		x.clock.call(config.CallTimeout)
		defer func() { x.endCall(slot, status, err) }()
	}
	if config.Limit > 0 || config.CallTimeout > 0 {
		call.Linger, call.Unheard = &x.clock.allowed, config.CallTimeout > 0
	}
	if x.hints {
		call.Informational = x.inform
	}
	res, err := slot.Upstream().Do(call)
	if x.seen = x.seen || !errors.Is(err, upstream.ErrNotSent) || x.upload.begun(); err != nil {
		if errors.Is(err, upstream.ErrNotSent) && x.clock.wanted.Err() == nil {
			slot.Refused(err)
		}
		return err
	}
	defer func() { _ = res.Body.Close() }()
	if status, x.status = res.StatusCode, res.StatusCode; status != http.StatusSwitchingProtocols {
		dropHopByHop(res.Header)
	}
	dropOwn(res.Header) // or the program could, for one, have a request repeated
	x.noteStart(res.Header)
	x.cors.Overrule(res.Header)
	if status == http.StatusSwitchingProtocols {
		return x.tunnel(res)
	}
	x.relay(res)
	return nil
}

// endCall counts a function's call, and has an instance replaced that has let one time out.
func (x *exchange) endCall(slot pool.Slot, status int, err error) {
	expired := x.clock.callExpired()
	switch {
	case expired && !x.clock.clientWasLate():
		if slot.TimedOut() {
			slog.Warn("replacing an instance on which a call has timed out", "host", x.out.Host, "timeout", x.pool.Config().CallTimeout)
		}
	case !expired && errors.Is(err, upstream.ErrNotSent):
		x.clock.call(0)
		return
	}
	left := status == 0 && x.clock.wanted.Err() != nil
	x.pool.Count(x.out.Method, time.Since(x.slotted), expired || status == 0 && !left || status >= http.StatusInternalServerError)
}

func (x *exchange) noteStart(response http.Header) {
	if x.start != nil {
		response.Add(timingHeader, fmt.Sprintf("%s;dur=%.1f;desc=%s", startTiming, x.start.Wait.Seconds()*1000, x.start.From))
	}
}

func (x *exchange) inform(code int, header http.Header) {
	dropHopByHop(header)
	dropOwn(header)
	x.cors.Overrule(header)
	maps.Copy(x.w.Header(), header)
	x.clock.onClient.Add(1)
	x.w.WriteHeader(code)
	x.clock.onClient.Add(-1)
	for name := range header {
		delete(x.w.Header(), name)
	}
}

// fail answers for the program. It gives no detail: that is for the service's owner, in its status.
func (x *exchange) fail(err error) {
	if err == nil {
		return
	}
	if x.noteStart(x.w.Header()); !x.seen {
		x.delivery.unseen(x.w)
	}
	switch {
	case x.clock.clientWasSlow():
		x.refuse(errTooSlow, http.StatusRequestTimeout)
	case x.clock.callExpired():
		x.refuse(errCallTimeout, http.StatusRequestTimeout)
	case x.clock.expired():
		x.refuse(errTimeout, http.StatusGatewayTimeout)
	case statusOf(err) != 0:
		x.refuse(err, statusOf(err))
	case x.upload.broken():
		x.refuse(errBadBody, http.StatusBadRequest)
	default:
		if x.refuse(errDropped, http.StatusBadGateway); x.clock.client.Err() != nil {
			x.status = measure.ClientLeft
		}
	}
}

func (x *exchange) refuse(why error, status int) {
	x.status = status
	http.Error(x.w, why.Error(), status)
}
