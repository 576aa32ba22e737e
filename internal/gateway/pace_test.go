package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"rouse.dev/rouse/internal/pool"
)

// shortPatience is long enough for a busy machine to get a request's header through.
const shortPatience = 2 * time.Second

func (r *rig) impatient() *connections {
	open := newConnections(100, shortPatience)
	r.via(newServer(New(&r.table, r.pools), open))
	return open
}

// together runs tests that mostly wait, and so need not take turns for a processor.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Parallel()
	done := make(chan bool)
	for name, test := range tests {
		go func() { done <- t.Run(name, test) }()
	}
	for range tests {
		<-done
	}
}

func onEveryPathTogether(t *testing.T, test func(*rig)) {
	tests := map[string]func(*testing.T){}
	for _, p := range []path{{}, {clientH2: true}, {programH2: true}, {true, true}} {
		tests[fmt.Sprintf("%+v", p)] = func(t *testing.T) { test(newRig(t, p)) }
	}
	together(t, tests)
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for part := make([]byte, 64<<10); ; {
		if _, err := w.Write(part); err != nil {
			return
		}
	}
}

func drain(_ http.ResponseWriter, req *http.Request) {
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func TestWhichClientIsTooSlow(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		bytes       int
		every, idle time.Duration
		cut         bool
	}{
		"the least, just in time":       {bytes: leastProgress, every: clientPatience},
		"the least, in parts":           {bytes: leastProgress/30 + 1, every: s},
		"a little less":                 {bytes: leastProgress/30 - 1, every: s, cut: true},
		"much, just too late":           {bytes: 1 << 20, every: clientPatience + s, cut: true},
		"under the same idle timeout":   {bytes: 1, every: s, idle: clientPatience, cut: true},
		"under a longer idle timeout":   {bytes: 1, every: clientPatience, idle: clientPatience + s},
		"nothing, under a longer still": {every: time.Minute, idle: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			open, conn := newConnections(8, clientPatience), anywhere{}
			open.observe(conn, http.StateNew)
			defer open.observe(conn, http.StateClosed)
			request := new(http.Request).WithContext(context.WithValue(t.Context(), originKey{}, origin{open, conn}))
			clock := startClock(httptest.NewRecorder(), request, &pool.Config{Timeout: time.Hour, IdleTimeout: c.idle})
			defer clock.finish()
			clock.onClient.Add(1)
			for began := time.Now(); time.Since(began) < 10*time.Minute && clock.wanted.Err() == nil; clock.progress(c.bytes, false) {
				time.Sleep(c.every)
			}
			if clock.clientWasSlow() != c.cut || clock.expired() {
				t.Errorf("%s: cut is %v, and timed out %v", name, clock.clientWasSlow(), clock.expired())
			}
		})
	}
}

type anywhere struct{ net.Conn }

func (anywhere) RemoteAddr() net.Addr { return nil }

func TestATrickledUploadLosesItsSlot(t *testing.T) {
	onEveryPathTogether(t, func(r *rig) {
		r.impatient()
		v := r.deploy(drain, limit(1))
		req, feed := r.upload()
		if !r.programH2 { // which is no stream of gRPC's, whatever it says
			req.Header.Set("Content-Type", "application/grpc")
		}
		go func() {
			for err := error(nil); err == nil; time.Sleep(shortPatience / 4) {
				_, err = feed.Write([]byte("x"))
			}
		}()
		r.expect(r.do(req), http.StatusRequestTimeout, errTooSlow.Error())
		r.must(feed.Close())
		v.awaitLoad(0, 0)
	})
}

func TestAClientThatDoesNotReadLosesItsSlot(t *testing.T) {
	onEveryPathTogether(t, func(r *rig) {
		r.impatient()
		v := r.deploy(endless, limit(1))
		res := r.open(r.request(http.MethodGet, "/", nil))
		if v.awaitLoad(0, 0); read(res, nil).err == nil || r.ctx.Err() != nil {
			r.Error("the response was not broken off")
		}
	})
}

func TestQuietStreamsOutlastTheSlow(t *testing.T) {
	onEveryPathTogether(t, func(r *rig) {
		r.impatient()
		proceed := r.signal()
		r.deploy(func(w http.ResponseWriter, req *http.Request) {
			switch req.URL.Path {
			case "/events":
				flush(w, "first")
				proceed.wait()
			case "/thinking":
				proceed.wait()
			case "/duplex":
				_ = http.NewResponseController(w).EnableFullDuplex()
				flush(w, "")
				echo(w, req)
			default:
				drain(w, req)
			}
			flush(w, "last")
		})
		events, thinking := r.open(r.request(http.MethodGet, "/events", nil)), r.begin(r.request(http.MethodGet, "/thinking", nil))
		req, feed := r.upload()
		req.URL.Path = "/duplex"
		duplex := r.open(req)
		req, calls := r.upload()
		req.Header.Set("Content-Type", "application/grpc")
		call := r.begin(req)
		for range 2 { // so that the others have been quiet for longer than it takes
			stalled, _ := r.upload()
			r.expect(r.do(stalled), http.StatusRequestTimeout, errTooSlow.Error())
		}
		proceed.send()
		proceed.send()
		_, _ = feed.Close(), calls.Close()
		r.expect(read(events, nil), http.StatusOK, "firstlast")
		r.expect(read(duplex, nil), http.StatusOK, "last")
		if r.expect(<-thinking, http.StatusOK, "last"); r.clientH2 && r.programH2 {
			r.expect(<-call, http.StatusOK, "last")
		}
	})
}

func TestAConnectionThatIsHeldUpIsClosed(t *testing.T) {
	frames := func(send func(*http2.Framer) error) func(*rig, wire) {
		return func(r *rig, w wire) {
			r.write(w, http2.ClientPreface)
			framer := http2.NewFramer(w, nil)
			r.must(framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
			r.must(send(framer))
		}
	}
	text := func(text string) func(*rig, wire) { return func(r *rig, w wire) { r.write(w, text) } }
	get := []byte("\x82\x86\x84\x01\x01a") // GET http://a/ in HPACK
	tests := map[string]func(*testing.T){}
	for name, holdUp := range map[string]func(*rig, wire){
		"silence":                   text(""),
		"half a header":             text("GET / HTTP/1.1\r\nHost: "),
		"half a second header":      text(head("GET /") + "GET / HT"),
		"a body that nobody wants":  text(head("POST /", "Content-Length: 100")),
		"a body for net/http's own": text(head("OPTIONS *", "Content-Length: 100")),
		"answers that are not read": func(r *rig, w wire) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(head("GET /"), 1000))
			}
		},
		"half a header in HTTP/2": frames(func(f *http2.Framer) error {
			return f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: get})
		}),
		"no window for the answer": func(r *rig, w wire) {
			frames(func(f *http2.Framer) error {
				return f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: get, EndHeaders: true, EndStream: true})
			})(r, w)
			for http2.NewFramer(w, nil).WritePing(false, [8]byte{}) == nil { // a sign of life
				time.Sleep(shortPatience / 10)
			}
		},
	} {
		tests[name] = func(t *testing.T) {
			r := newRig(t, path{})
			open, w := r.impatient(), r.dial()
			holdUp(r, w)
			if r.expectClosed(w); r.ctx.Err() != nil {
				t.Fatal("the connection was kept")
			}
			r.awaitConnections(open, 0, 0)
		}
	}
	tests["half a handshake"] = func(t *testing.T) {
		r := newRig(t, path{})
		secure := httptest.NewUnstartedServer(nil)
		secure.Config, secure.TLS = newServer(New(&r.table, r.pools), newConnections(8, shortPatience)), new(tls.Config)
		secure.StartTLS()
		defer secure.Close()
		r.address = secure.Listener.Addr().String()
		w := r.dial()
		r.write(w, "\x16\x03\x01\x02\x00\x01")
		r.expectClosed(w)
	}
	tests["but not one that is idle"] = func(t *testing.T) {
		r := newRig(t, path{})
		r.impatient()
		idle := r.dial()
		for range 3 {
			r.expect(idle.ask(head("GET /")), http.StatusNotFound, errNoHost.Error())
			r.expectClosed(r.dial())
			r.expectClosed(r.dial())
		}
	}
	together(t, tests)
}
