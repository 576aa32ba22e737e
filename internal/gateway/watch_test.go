package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
)

// lastOutcome is a Watcher, and the Watch of every request.
type lastOutcome struct{ atomic.Pointer[Outcome] }

func (w *lastOutcome) Watch(*http.Request) Watch        { return w }
func (w *lastOutcome) Sending(http.Header, *pool.Start) {}
func (w *lastOutcome) Ended(outcome Outcome)            { w.Store(&outcome) }

func (r *rig) outcome() *Outcome {
	r.Helper()
	await(r.T, "the end of a request", func() bool { return r.watcher.Load() != nil })
	return r.watcher.Swap(nil)
}

func TestEachWayARequestEndsIsCountedAndTold(t *testing.T) {
	r := newRig(t, path{programH2: true})
	r.expect(r.get("/"), http.StatusNotFound, errNoHost.Error())
	if o := r.outcome(); o.Status != http.StatusNotFound || o.Revision.Name != "" || o.Client != "127.0.0.1" || r.gateway.Refusals()[http.StatusNotFound] != 1 {
		t.Errorf("with no host: %+v, and the refusals are %v", o, r.gateway.Refusals())
	}

	held := r.signal()
	v := r.deploy(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/hold":
			held.send()
			<-req.Context().Done()
		default:
			w.WriteHeader(http.StatusEarlyHints)
			http.Error(w, "tea", http.StatusTeapot)
		}
	})
	r.expect(r.get("/"), http.StatusTeapot, "tea")
	if o := r.outcome(); o.Status != http.StatusTeapot || o.Bytes != 4 || o.Revision != v.key || o.Depth != backend.Cold || !o.Sent || o.Wake > o.Queued || o.Queued > o.Whole {
		t.Errorf("with a wake: %+v", o)
	}
	r.expect(r.get("/drop"), http.StatusBadGateway, errDropped.Error())
	if o := r.outcome(); o.Status != http.StatusBadGateway || o.Depth != "" {
		t.Errorf("when it is dropped: %+v", o)
	}
	ctx, leave := context.WithCancel(r.ctx)
	defer leave()
	r.begin(r.request(http.MethodGet, "/hold", nil).WithContext(ctx))
	r.receive(held)
	if leave(); r.outcome().Status != measure.ClientLeft {
		t.Error("a client that left counts as something else")
	}

	counts := map[measure.Status]uint64{}
	for status, timings := range v.pool.Totals().Traffic.Statuses {
		counts[status] = timings.Whole.Count()
	}
	if got := fmt.Sprint(counts); got != "map[418:1 499:1 502:1]" {
		t.Errorf("the revision has counted %s", got)
	}
}

func TestAClientCannotChooseItsAddressInTheLog(t *testing.T) {
	g := New(nil, nil, netip.MustParsePrefix("10.0.0.0/8"))
	for _, c := range [][3]string{
		{"192.0.2.1:1", "198.51.100.1", "192.0.2.1"},
		{"10.0.0.1:1", "198.51.100.1, 192.0.2.1, 10.0.0.2", "192.0.2.1"},
		{"10.0.0.1:1", "<script>", "10.0.0.1"},
	} {
		if got := g.clientOf(&http.Request{RemoteAddr: c[0], Header: http.Header{"X-Forwarded-For": {c[1]}}}); got != c[2] {
			t.Errorf("%v gives %s", c, got)
		}
	}
}
