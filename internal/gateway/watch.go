package gateway

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
)

// A Watcher follows single requests, to log or trace them. Its methods are on the request path, and must not wait.
type Watcher interface {
	// Watch is given a request as it has come. It returns nil to hear no more of it.
	Watch(r *http.Request) Watch
}

// A Watch follows one request.
type Watch interface {
	// Sending comes each time the request has a slot, and may change the header that the program will get.
	// The start is nil unless it has waited for one.
	Sending(header http.Header, start *pool.Start)
	Ended(Outcome)
}

// An Outcome is how a request has ended.
type Outcome struct {
	// Request has times only if a revision was chosen.
	measure.Request
	// Bytes is the size of the response's body.
	Bytes int64
	// Client is its address, or the one that trusted proxies give for it.
	Client string
	// These are empty unless a revision was chosen.
	Revision pool.Key
	Service  string
}

// WatchWith must come before the first request, and before Internal.
func (g *Gateway) WatchWith(watcher Watcher) { g.watcher = watcher }

// watched is the response to a request that has a Watch.
type watched struct {
	http.ResponseWriter
	watch   Watch
	outcome Outcome
}

func (w *watched) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watched) WriteHeader(status int) {
	if w.outcome.Status < http.StatusOK {
		w.outcome.Status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watched) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.outcome.Bytes += int64(n)
	return n, err
}

func (w *watched) end() {
	if w.outcome.Status == 0 {
		w.outcome.Status = http.StatusOK
	}
	w.watch.Ended(w.outcome)
}

// clientOf goes back along X-Forwarded-For for as long as it is a trusted proxy that speaks.
func (g *Gateway) clientOf(r *http.Request) string {
	client, trusted := g.peerOf(r)
	for _, said := range slices.Backward(listed(r.Header["X-Forwarded-For"])) {
		address, err := netip.ParseAddr(said)
		if !trusted || err != nil {
			break
		}
		client, trusted = address.String(), g.trusts(address.Unmap())
	}
	return client
}

// record counts a request for the revision that it last went to.
func (x *exchange) record(arrived time.Time) {
	request := measure.Request{Status: x.status, Sent: !x.slotted.IsZero()}
	if request.Whole = time.Since(arrived); x.status == http.StatusSwitchingProtocols {
		request.Whole = x.switched.Sub(arrived)
	}
	if request.Queued = request.Whole; request.Sent {
		request.Queued = x.slotted.Sub(arrived)
	}
	if x.start != nil {
		request.Depth, request.Wake = x.start.From, x.start.Wait
	}
	x.pool.Record(request)
	if w, ok := x.w.(*watched); ok {
		w.outcome.Request, w.outcome.Revision, w.outcome.Service = request, x.pool.Key(), x.pool.Config().Configuration
	}
}

// refusals counts the requests that a policy or the table has turned away, by status.
type refusals struct {
	mu     sync.Mutex
	counts map[int]uint64
}

func (r *refusals) count(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[int]uint64{}
	}
	r.counts[status]++
}

// Refusals counts, by status, the requests that a policy has refused or that had no revision to go to.
func (g *Gateway) Refusals() map[int]uint64 {
	g.refusals.mu.Lock()
	defer g.refusals.mu.Unlock()
	return maps.Clone(g.refusals.counts)
}
