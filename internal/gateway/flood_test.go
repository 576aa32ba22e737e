package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/socket"
)

func TestARevisionWithItsShareOfRequestsSparesTheOthers(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(say("flooded"))
	for range socket.Capacity()*3/4 - 1 {
		r.must(v.pool.Enter())
	}
	r.expect(r.get("/"), http.StatusOK, "flooded")
	await(t, "the last place", func() bool { return v.pool.Enter() == nil })
	r.expect(r.get("/"), http.StatusServiceUnavailable, pool.ErrCrowded.Error())
	r.routeTo(r.add("other", say("other")))
	r.expect(r.get("/"), http.StatusOK, "other")
}

type weight int64

func (w weight) Weight() int64 { return int64(w) }

func TestWaitingRequestsAreWeighed(t *testing.T) {
	const room = streamWindow + 2<<10 // in the revision's share
	padded := func(r *rig, size int) *http.Request {
		req := r.request(http.MethodGet, "/", nil)
		req.Header.Set("X-Padding", strings.Repeat("x", size))
		return req
	}
	stream := func(r *rig, size int) *http.Request {
		req := padded(r, size)
		req.Method, req.Body, req.ContentLength = http.MethodPost, io.NopCloser(strings.NewReader("body")), -1
		return req
	}
	for name, c := range map[string]struct {
		path
		room         weight
		fits, misses func(*rig) *http.Request
	}{
		"a header": {path{}, 32 << 10, func(r *rig) *http.Request { return padded(r, 31<<10) }, func(r *rig) *http.Request { return padded(r, 32<<10) }},
		"a body of a known length": {
			path{clientH2: true}, 32 << 10,
			func(r *rig) *http.Request { return r.post(strings.Repeat("x", 31<<10)) }, func(r *rig) *http.Request { return r.post(strings.Repeat("x", 32<<10)) },
		},
		"a stream":           {path{clientH2: true}, room, func(r *rig) *http.Request { return stream(r, 0) }, func(r *rig) *http.Request { return stream(r, 2<<10) }},
		"a stream in HTTP/1": {path{}, 2 << 10, func(r *rig) *http.Request { return stream(r, 0) }, func(r *rig) *http.Request { return stream(r, 2<<10) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.path)
			v, weighed := r.deploy(drain, manual), r.signal()
			go func() {
				if slot, err := v.pool.AcquireFor(waitingContext{r.ctx, weighed}, pool.MaxQueuedBytes*3/4-c.room); err == nil {
					slot.Release()
				}
			}()
			r.receive(weighed)
			r.expect(r.do(c.misses(r)), http.StatusServiceUnavailable, pool.ErrFull.Error())
			waiting := r.begin(c.fits(r))
			v.awaitLoad(0, 2)
			r.routeTo(r.add("other", drain))
			r.expect(r.do(c.misses(r)), http.StatusOK, "")
			v.instance(0).run()
			r.expect(<-waiting, http.StatusOK, "")
		})
	}
}

// A waitingContext signals when someone begins to wait for its end.
type waitingContext struct {
	context.Context
	waits signal
}

func (c waitingContext) Done() <-chan struct{} {
	c.waits.send()
	return c.Context.Done()
}

func TestWaitingUploadsDoNotStallTheirConnection(t *testing.T) {
	r := newRig(t, path{clientH2: true})
	r.deploy(drain)
	r.expect(r.get("/"), http.StatusOK, "") // so that all share one connection
	v := r.routeTo(r.add("stuck", nil, manual))
	for range 8 {
		r.begin(r.request(http.MethodPost, "/", bytes.NewReader(make([]byte, 2<<20))))
	}
	v.awaitLoad(0, 8)
	r.routeTo(r.add("other", drain))
	r.expect(r.do(r.request(http.MethodPost, "/", bytes.NewReader(make([]byte, 8<<20)))), http.StatusOK, "")
}

func TestAnHTTP2ConnectionGetsItsStreamsAndNoMore(t *testing.T) {
	r := newRig(t, path{})
	v, w := r.deploy(nil, manual), r.dial()
	r.write(w, http2.ClientPreface)
	framer := http2.NewFramer(w, w.in)
	r.must(framer.WriteSettings())
	get := fmt.Appendf(nil, "\x82\x86\x84\x01%c%s", len(testHost), testHost) // in HPACK
	for stream := range uint32(maxStreams + 1) {
		r.must(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*stream + 1, BlockFragment: get, EndHeaders: true, EndStream: true}))
	}
	for {
		frame, err := framer.ReadFrame()
		if r.must(err); frame.Header().StreamID != 0 {
			if frame.Header().Type != http2.FrameRSTStream || frame.Header().StreamID != 2*maxStreams+1 {
				t.Fatalf("got %v", frame)
			}
			break
		}
	}
	v.awaitLoad(0, maxStreams)
}

func TestAHeaderMayHaveItsSize(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(say("reached"))
		ask := func(size int) answer {
			req := r.request(http.MethodGet, "/", nil)
			req.Header.Set("X-Big", strings.Repeat("x", size))
			return r.do(req)
		}
		r.expect(ask(maxHeaderBytes-200), http.StatusOK, "reached")
		// HTTP/2 tells its clients the limit, and Go's keeps to it.
		if got := ask(maxHeaderBytes + 8<<10); got.status != http.StatusRequestHeaderFieldsTooLarge && (!r.clientH2 || got.err == nil) {
			r.Errorf("got %d with error %v", got.status, got.err)
		}
	})
}

func TestAResponsesHeaderMayHaveItsSize(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("X-Big", strings.Repeat("x", map[string]int{"/under": 1<<20 - 1<<10, "/over": 1<<20 + 1<<10}[req.URL.Path]))
		})
		r.expect(r.get("/under"), http.StatusOK, "")
		r.expect(r.get("/over"), http.StatusBadGateway, dropped)
	})
}
