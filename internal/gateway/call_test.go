package gateway

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"testing"
	"time"

	"rouse.dev/rouse/internal/pool"
)

func function(timeout time.Duration) func(*revision) {
	return func(v *revision) { v.config.Function, v.config.CallTimeout = "fn", timeout }
}

// deaf never notices that its client has left, like a handler in a loop.
func deaf(r *rig, entered signal) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) {
		entered.send()
		<-r.ctx.Done()
	}
}

func TestACallThatTimesOutGets408AndItsInstanceIsReplaced(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(deaf(r, r.signal()), function(brief))
	r.expect(r.get("/"), http.StatusRequestTimeout, "timeout exceeded")
	v.instance(1)
	await(t, "the call is counted as a failure", func() bool { return r.pools.Calls("default", "fn")["GET"].Failures == 1 })
}

func TestAStuckInstanceIsReplacedThoughItsClientHasLeft(t *testing.T) {
	r := newRig(t, path{})
	entered := r.signal()
	// Like Node.js, it hangs up on a client that has left, whatever its handler is doing.
	v := r.deploy(func(_ http.ResponseWriter, req *http.Request) {
		entered.send()
		<-req.Context().Done()
		panic(http.ErrAbortHandler)
	}, function(time.Second))
	ctx, leave := context.WithCancel(r.ctx)
	answered := r.begin(r.request(http.MethodGet, "/", nil).WithContext(ctx))
	r.receive(entered)
	leave()
	<-answered
	v.instance(1)
}

func TestASlowClientGetsNoInstanceReplaced(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(func(w http.ResponseWriter, req *http.Request) {
		if _, err := io.Copy(io.Discard, req.Body); err == nil {
			_, _ = io.Copy(w, rand.Reader)
		}
	}, function(time.Second))
	body, rest := io.Pipe()
	defer func() { _ = rest.Close() }()
	r.expect(r.do(r.request(http.MethodPost, "/", body)), http.StatusRequestTimeout, "timeout exceeded")
	unread, err := r.client.Do(r.request(http.MethodGet, "/", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unread.Body.Close() }()
	await(t, "the unread call has timed out", func() bool { return r.pools.Calls("default", "fn")["GET"].Failures == 1 })
	if status := v.pool.Status(); status.Started != 1 || status.Ready != 1 {
		t.Errorf("the pool is %+v", status)
	}
}

func TestWaitingForAnInstanceIsNoPartOfACall(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(say("late"), function(brief), manual, func(v *revision) { v.config.Timeout = 4 * brief })
	r.expect(r.get("/"), http.StatusGatewayTimeout, "request timeout")
	if started := v.pool.Status().Started; started != 1 || len(r.pools.Calls("default", "fn")) > 0 {
		t.Errorf("%d instances, and the calls %v", started, r.pools.Calls("default", "fn"))
	}
}

func TestCallsAreCountedByMethod(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}, function(time.Hour))
	for _, method := range []string{"GET", "GET", "POST", "BREW"} {
		r.do(r.request(method, "/", nil))
	}
	await(t, "every call is counted", func() bool {
		calls := r.pools.Calls("default", "fn")
		counted := func(c pool.Calls, total, failures int64) bool {
			return c.Total == total && c.Failures == failures && c.Time > 0
		}
		return len(calls) == 3 && counted(calls["GET"], 2, 0) && counted(calls["POST"], 1, 1) && counted(calls["OTHER"], 1, 0)
	})
}
