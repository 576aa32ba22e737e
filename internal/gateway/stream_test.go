package gateway

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

var dropped = errDropped.Error()

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	for name, length := range map[string]int64{"of unknown length": -1, "of known length": 9} {
		t.Run(name, func(t *testing.T) {
			onEveryPath(t, func(r *rig) {
				r.deploy(func(w http.ResponseWriter, req *http.Request) {
					_ = http.NewResponseController(w).EnableFullDuplex()
					if length > 0 {
						w.Header().Set("Content-Length", fmt.Sprint(length))
					}
					flush(w, "")
					echo(w, req)
				})
				req, feed := r.upload()
				req.ContentLength = length
				res := r.open(req)
				for _, part := range []string{"one", "two"} {
					r.write(feed, part)
					r.expectNext(res.Body, part)
				}
				r.write(feed, "end")
				r.must(feed.Close())
				r.expect(read(res, nil), http.StatusOK, "end")
			})
		})
	}
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	const size = 8 << 20
	noise := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	sum := func(body io.Reader) string {
		hash := sha256.New()
		_, err := io.Copy(hash, body)
		return fmt.Sprintf("%x %v", hash.Sum(nil), err)
	}
	want := sum(noise())
	onEveryPath(t, func(r *rig) {
		r.deploy(echo)
		for _, length := range []int64{-1, size} {
			req := r.request(http.MethodPut, "/", noise())
			req.ContentLength = length
			if got := sum(r.open(req).Body); got != want { //nolint:bodyclose // open closes it
				r.Errorf("length %d: got %s, want %s", length, got, want)
			}
		}
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			w.Header().Set("Trailer", "Announced")
			_, _ = w.Write(body)
			w.Header().Set("Announced", req.Trailer.Get("Sum"))
			w.Header().Set(http.TrailerPrefix+"Unannounced", "late")
		})
		for _, body := range []string{"body", ""} {
			req := r.request(http.MethodPost, "/", io.NopCloser(strings.NewReader(body)))
			req.Trailer = http.Header{"Sum": {"42"}}
			if r.clientH2 {
				req.ContentLength = int64(len(body))
			}
			got := r.do(req)
			r.expect(got, http.StatusOK, body)
			if got.trailer.Get("Announced") != "42" || got.trailer.Get("Unannounced") != "late" {
				r.Errorf("body %q: trailers %v", body, got.trailer)
			}
		}
	})
}

func TestAnAnswerNeedNotWaitForTheBody(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close") // or an HTTP/1.1 server waits for the body itself
			http.Error(w, "too much", http.StatusRequestEntityTooLarge)
		}, limit(1))
		req, _ := r.upload()
		r.expect(r.do(req), http.StatusRequestEntityTooLarge, "too much")
		r.expect(r.get("/"), http.StatusRequestEntityTooLarge, "too much")
	})
}

func TestABodyThatNobodyReadIsNotTakenForARequest(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, req.URL.Path)
	})
	body := head("GET /body")
	wire := r.dial()
	r.expect(wire.ask(head("POST /first", fmt.Sprint("Content-Length: ", len(body)))), http.StatusOK, "/first")
	v.awaitLoad(0, 0)
	if got := wire.ask(body + head("GET /second")); got.err == nil && got.body != "/second" {
		t.Errorf("got %d %q, want the second request's answer or a closed connection", got.status, got.body)
	}
}

func TestAMalformedBodyGives400(t *testing.T) {
	for _, h2c := range []bool{false, true} {
		r := newRig(t, path{programH2: h2c})
		r.deploy(func(_ http.ResponseWriter, req *http.Request) {
			if _, err := io.ReadAll(req.Body); err != nil {
				panic(http.ErrAbortHandler)
			}
		})
		got := r.dial().ask(head("POST /", "Transfer-Encoding: chunked") + "2\r\nok\r\nnot a size\r\n")
		r.expect(got, http.StatusBadRequest, "the request's body is cut short or malformed")
	}
}

func TestADroppedConnectionGives502(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		r.expect(r.do(r.post("body")), http.StatusBadGateway, dropped)
	})
}

func TestAProgramThatDiesDuringAPausedUploadGives502(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		arrived := r.signal()
		v := r.deploy(func(_ http.ResponseWriter, req *http.Request) {
			_, _ = req.Body.Read(make([]byte, 4))
			arrived.send()
			_, _ = io.ReadAll(req.Body)
			panic(http.ErrAbortHandler)
		})
		req, feed := r.upload()
		done := r.begin(req)
		r.write(feed, "part")
		r.receive(arrived)
		v.instance(0).die()
		r.expect(<-done, http.StatusBadGateway, dropped)
	})
}

func TestABrokenResponseDoesNotLookWhole(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		received := r.signal()
		r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			flush(w, "part")
			received.wait()
			panic(http.ErrAbortHandler)
		})
		res := r.open(r.request(http.MethodGet, "/", nil))
		r.expectNext(res.Body, "part")
		received.send()
		if got := read(res, nil); got.err == nil {
			r.Errorf("the body ended cleanly with %q", got.body)
		}
	})
}
