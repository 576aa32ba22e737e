package gateway

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/pool"
)

const brief = 50 * time.Millisecond

func briefTimeout(v *revision) { v.config.Timeout = brief }

var timeouts = map[string]func(*revision){
	"whole":          briefTimeout,
	"response start": func(v *revision) { v.config.ResponseStartTimeout = brief },
	"idle":           func(v *revision) { v.config.IdleTimeout = brief },
}

// stall sends a first part, if there is one, and then nothing.
func stall(first string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		if first != "" {
			flush(w, first)
		}
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	}
}

// getBegun asks again when a busy machine let the time run out before the first part.
func (r *rig) getBegun() (got answer) {
	r.Helper()
	await(r.T, "a response that begins in time", func() bool {
		got = r.get("/")
		return got.status == http.StatusOK && got.body != "" && got.body != errTimeout.Error()
	})
	return got
}

func TestATimeoutBeforeTheHeaderGives504(t *testing.T) {
	for name, timeout := range timeouts {
		t.Run(name, func(t *testing.T) {
			onEveryPath(t, func(r *rig) {
				for _, options := range [][]func(*revision){{timeout}, {timeout, limit(1)}, {timeout, manual}} {
					v := r.deploy(stall(""), options...)
					r.expect(r.get("/"), http.StatusGatewayTimeout, "request timeout")
					v.awaitLoad(0, 0)
				}
			})
		})
	}
}

func TestAnUploadThatStallsGives504(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(stall(""), briefTimeout)
		req, _ := r.upload()
		r.expect(r.do(req), http.StatusGatewayTimeout, "request timeout")
	})
}

func TestATimeoutAfterTheHeaderEndsTheBodyCleanly(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		for _, name := range []string{"whole", "idle"} {
			for _, n := range []int{0, 1} {
				r.deploy(stall("begun, "), timeouts[name], limit(n))
				r.expect(r.getBegun(), http.StatusOK, "begun, request timeout")
			}
		}
	})
}

func TestATimeoutBreaksABodyThatHasNoRoomForText(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		for name, value := range map[string]string{"Content-Length": "100", "Content-Encoding": "br"} {
			r.deploy(stall("begun", name, value), briefTimeout)
			if got := r.getBegun(); got.err == nil || got.body != "begun" {
				r.Errorf("with %s: got %q and error %v", name, got.body, got.err)
			}
		}
	})
}

func TestAClientThatStopsReadingLosesItsSlotAtTheTimeout(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			for part := make([]byte, 1<<20); ; {
				if _, err := w.Write(part); err != nil {
					return
				}
			}
		}, limit(1), func(v *revision) { v.config.Timeout = time.Second })
		await(r.T, "a response that begins in time", func() bool {
			return r.open(r.request(http.MethodGet, "/", nil)).StatusCode == http.StatusOK //nolint:bodyclose // open closes it
		})
		v.awaitLoad(0, 0)
	})
}

func TestWhenTheClockRunsOut(t *testing.T) {
	const s = time.Second
	type event struct {
		at     time.Duration
		answer bool
	}
	for name, c := range map[string]struct {
		start, idle time.Duration
		events      []event
		want        time.Duration
	}{
		"progress does not extend the whole":      {events: []event{{9 * s, true}}, want: 10 * s},
		"longer timeouts do not extend the whole": {start: 20 * s, idle: 20 * s, want: 10 * s},
		"an upload does not start the response":   {start: 3 * s, events: []event{{2 * s, false}}, want: 3 * s},
		"an answer lifts the start timeout":       {start: 3 * s, events: []event{{2 * s, true}}, want: 10 * s},
		"idleness counts from the arrival":        {idle: 3 * s, want: 3 * s},
		"bytes either way end idleness":           {idle: 3 * s, events: []event{{2 * s, false}, {4 * s, true}}, want: 7 * s},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, config := time.Now(), &pool.Config{Timeout: 10 * s, ResponseStartTimeout: c.start, IdleTimeout: c.idle}
			clock := startClock(httptest.NewRecorder(), new(http.Request), config)
			defer clock.finish()
			for _, e := range c.events {
				time.AfterFunc(e.at, func() { clock.progress(1, e.answer) })
			}
			if <-clock.wanted.Done(); time.Since(began) != c.want || !clock.expired() {
				t.Errorf("%s: ran out after %v of fake time, want %v", name, time.Since(began), c.want)
			}
		})
	}
}

func TestATimeoutCutsAProgramThatHasBegunAndStopsReading(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w, "begun")
			<-r.ctx.Done()
		}, func(v *revision) { v.config.Timeout = time.Second })
		await(r.T, "a response that begins in time", func() bool {
			return r.open(r.request(http.MethodPost, "/", rand.NewChaCha8([32]byte{}))).StatusCode == http.StatusOK //nolint:bodyclose // open closes it
		})
		if v.awaitLoad(0, 0); r.ctx.Err() != nil {
			r.Error("the slot was kept until the program ended")
		}
	})
}
