package gateway

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// deliverTo returns what sends a delivery for the revision, which may be nil, through the engine's handler.
func (r *rig) deliverTo(v *revision) func(timeout time.Duration) answer {
	route := InternalHost("hello", "default")
	if v != nil {
		r.table.Set("hello", []Host{{Name: route, Internal: true, Targets: []Target{{v.key, 100}}}})
	}
	server := httptest.NewServer(New(&r.table, r.pools).Deliveries())
	r.Cleanup(server.Close)
	return func(timeout time.Duration) answer {
		req, _ := http.NewRequestWithContext(r.ctx, http.MethodGet, server.URL, nil)
		AddressDelivery(req.Header, route, timeout)
		return read(server.Client().Do(req))
	}
}

func TestADeliveryIsToldWhetherAProgramHasSeenIt(t *testing.T) {
	r := newRig(t, path{})
	hang := func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
	brief := func(v *revision) { v.config.Timeout = 20 * time.Millisecond }
	for _, c := range []struct {
		name     string
		revision *revision
		timeout  time.Duration
		status   int
		unseen   bool
	}{
		{"no host", nil, 0, 404, true},
		{"no slot in time", r.add("a", hang, manual, brief), 0, 504, true},
		{"no answer in the delivery's time", r.add("b", hang), 500 * time.Millisecond, 504, false},
		{"a crash", r.add("c", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), 0, 502, false},
		{"a program that claims so", r.add("d", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(unseenHeader, "true")
			w.WriteHeader(http.StatusServiceUnavailable)
		}), 0, 503, false},
	} {
		if got := r.deliverTo(c.revision)(c.timeout); got.status != c.status || Unseen(got.header) != c.unseen {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestADeliverysTimeoutLeavesOutItsWaitForASlot(t *testing.T) {
	r := newRig(t, path{})
	const timeout = time.Second
	v := r.add("a", func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, "done"+req.Header.Get(routeHeader)+req.Header.Get(timeoutHeader))
	}, manual)
	deliver, done := r.deliverTo(v), make(chan answer, 1)
	go func() { done <- deliver(timeout) }()
	slow := v.instance(0)
	select {
	case got := <-done:
		t.Fatalf("with no instance: %+v", got)
	case <-time.After(timeout + 100*time.Millisecond): // the start itself
	}
	slow.run()
	r.expect(<-done, 200, "done")
}
